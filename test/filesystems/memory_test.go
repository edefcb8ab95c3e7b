package filesystems_test

import (
	"fmt"
	"io"
	"io/fs"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
	"github.com/treesync/treesync/test/treetest"
)

// MemMapFs scans all that it holds for each rename, so one a file is quadratic.
func TestFilesInMemoryAreNotRenamed(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/new": "new", "src/d/new": "new", "src/changed": "new", "src/read-only": "new", "dst/changed": "old", "dst/read-only": "old"})
	date := time.Unix(1_700_000_000, 5)
	box.Touch("src/changed", date)
	box.Chmod("src/read-only", 0o444)
	box.Chmod("dst/read-only", 0o444)
	box.Engine = afero.NewBasePathFs(hooked{Fs: box.Files, beforeRename: func(_, to string) error {
		t.Errorf("%s is renamed", to)
		return nil
	}}, "/")
	mustSync(t, box.Spec())
	box.Require("dst", box.Read("src"))
	require.True(t, date.Equal(box.Info("dst/changed").Modified))
	file, err := box.Files.Stat(box.Path("dst/read-only"))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o444), file.Mode())
}

// limitedFile fails once its filesystem has taken so many writes.
type limitedFile struct {
	afero.File
	writesLeft *int
}

func (f limitedFile) Write(bytes []byte) (int, error) {
	if *f.writesLeft == 0 {
		return 0, syscall.EIO
	}
	*f.writesLeft--
	return f.File.Write(bytes)
}

func TestAFailedWriteInMemoryLeavesTheOldFile(t *testing.T) {
	for writes, want := range []tree{{"a": "old", "b": "old"}, {"a": "new", "b": "old"}} {
		box := treetest.New(t, treetest.Memory)
		box.Write(tree{"src/a": "new", "src/b": "new", "dst/a": "old", "dst/b": "old"})
		box.Engine = hooked{Fs: box.Files, wrapNew: func(file afero.File) afero.File { return limitedFile{file, &writes} }}
		mustFail(t, box.Spec(), syscall.EIO.Error())
		box.Require("dst", want)
	}
}

func TestAReaderInMemoryKeepsTheFileThatItOpened(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "new", "dst/a": "the old text"})
	reader, err := box.Files.Open(box.Path("dst/a"))
	require.NoError(t, err)
	mustSync(t, box.Spec())
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, "the old text", string(text))
}

func TestPathsInMemoryMayBeRelativeOrRooted(t *testing.T) {
	for _, paths := range [][2]string{{"src", "dest"}, {"/src", "dest"}, {"src", "/dest"}, {"/src", "/new/dest"}} {
		for _, wrap := range []func(afero.Fs) afero.Fs{func(on afero.Fs) afero.Fs { return on }, filesystems.Embedding} {
			memory := afero.NewMemMapFs()
			require.NoError(t, memory.MkdirAll(paths[0]+"/d", 0o755))
			require.NoError(t, afero.WriteFile(memory, paths[0]+"/d/a", []byte("text"), 0o644))
			spec := treesync.Spec{From: []treesync.Source{{Path: paths[0]}}, Into: paths[1], Filesystem: wrap(memory)}
			require.Equal(t, 2, mustSync(t, spec).Created)
			require.Equal(t, 2, mustSync(t, spec).Unchanged)
			text, err := afero.ReadFile(memory, paths[1]+"/d/a")
			require.NoError(t, err)
			require.Equal(t, "text", string(text))
		}
	}
}

func TestTheRootInMemoryHoldsEntriesOfBothSpellings(t *testing.T) {
	for _, root := range []string{".", "/"} {
		source, dest := afero.NewMemMapFs(), afero.NewMemMapFs()
		for _, name := range []string{"relative/a", "/rooted/a", "b", "/c"} {
			require.NoError(t, afero.WriteFile(source, name, []byte("new"), 0o644))
			require.NoError(t, afero.WriteFile(dest, name, []byte("old"), 0o644))
			require.NoError(t, afero.WriteFile(dest, name+".stale", nil, 0o644))
		}
		spec := treesync.Spec{From: []treesync.Source{{Filesystem: source, Path: root}}, Filesystem: dest, Into: root, AllowRoot: true}
		result := mustSync(t, spec)
		require.Equal(t, [3]int{0, 4, 4}, [3]int{result.Created, result.Updated, result.Deleted})
		require.Equal(t, 6, mustSync(t, spec).Unchanged)
	}
}

// From afero 1.16 on, the two spellings are one directory.
func TestARootedSourceInARelativeDestinationIsRefused(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"dst/src/a": "a"})
	require.NoError(t, box.Files.MkdirAll("sandbox/dst", 0o755))
	spec := treesync.Spec{From: []treesync.Source{{Path: "/sandbox/dst/src"}}, Into: "sandbox/dst", Filesystem: box.Files}
	mustRefuse(t, box, spec, treesync.ErrOverlap, "inside it")
}

// BenchmarkBasePathOverMemory shows that the time for a file does not grow with the tree.
func BenchmarkBasePathOverMemory(b *testing.B) {
	for _, files := range []int{1_600, 16_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			source := afero.NewMemMapFs()
			for i := range files {
				require.NoError(b, afero.WriteFile(source, fmt.Sprintf("/d%d/f%d", i/100, i), []byte("text"), 0o644))
			}
			for b.Loop() {
				dest := afero.NewBasePathFs(afero.NewMemMapFs(), "/base")
				spec := treesync.Spec{From: []treesync.Source{{Filesystem: source, Path: "/"}}, Into: "dst", Filesystem: dest}
				_, err := treesync.Sync(b.Context(), spec)
				require.NoError(b, err)
			}
		})
	}
}
