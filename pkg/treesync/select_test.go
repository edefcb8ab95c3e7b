package treesync_test

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// mustSelect also ends the call's context, which the selection must outlast.
func mustSelect(t *testing.T, spec treesync.Spec) *treesync.Selection {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	selected, err := treesync.Select(ctx, spec)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, selected.Close()) })
	return selected
}

// describeFS gives the mode of each entry below the root, and a file's size and bytes.
func describeFS(t *testing.T, files fs.FS) map[string]string {
	described := map[string]string{}
	require.NoError(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		if path != "." {
			described[path] = info.Mode().String()
		}
		if info.Mode().IsRegular() {
			content, err := fs.ReadFile(files, path)
			require.NoError(t, err)
			described[path] += fmt.Sprintf(" %d %q", info.Size(), content)
		}
		return nil
	}))
	return described
}

func TestSelectGivesWhatASyncWould(t *testing.T) {
	var zipped bytes.Buffer
	writer := zip.NewWriter(&zipped)
	require.NoError(t, writer.AddFS(fstest.MapFS{"top/z.txt": {Data: []byte(strings.Repeat("zipped ", 100)), Mode: 0o644}}))
	require.NoError(t, writer.Close())
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a.txt": "v@V@", "src/d/run.sh": "x", "src/d/e.log": "", "src/empty/": "", "theme.zip": zipped.String()})
	spec := box.Spec()
	spec.Into = ""
	spec.From = []treesync.Source{
		{Path: "src", Tokens: map[string]string{"V": "1.2"}},
		{Path: "theme.zip", Unpack: true, Strip: 1, Into: "d/theme"},
		{FS: fstest.MapFS{"m": {Data: []byte("mapped"), Mode: 0o644}}},
	}
	spec.Ignore = []string{"*.log"}
	spec.Rename = []treesync.Rename{{Match: `\.sh$`, To: ""}}

	selected := mustSelect(t, spec)
	require.NoError(t, fstest.TestFS(selected, "a.txt", "d/run", "d/theme/z.txt", "empty", "m"))
	if runtime.GOOS != "windows" {
		spec.Chmod = "o="
		selected = mustSelect(t, spec)
		spec.Into = "dst"
		_, err := treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
		assert.Equal(t, describeFS(t, os.DirFS(box.Path("dst"))), describeFS(t, selected))
	}

	require.NoError(t, selected.Close())
	_, err := selected.Open("a.txt")
	assert.ErrorIs(t, err, fs.ErrClosed)
}

func TestSelectFollowsLinksOnlyWithinTheSelection(t *testing.T) {
	link := func(target string) *fstest.MapFile {
		return &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
	}
	files := fstest.MapFS{"src/d/e/f": {Data: []byte("f")}, "src/to-e": link("d/e"), "src/d/up": link("../to-e/../e/f"), "outside": {}}
	spec := treesync.Spec{From: []treesync.Source{{FS: files, Path: "src"}}, Exclude: []string{"secret"}}
	selected := mustSelect(t, spec)
	require.NoError(t, fstest.TestFS(selected, "d/e/f", "d/up", "to-e"))
	content, err := fs.ReadFile(selected, "d/up")
	require.NoError(t, err)
	assert.Equal(t, "f", string(content))

	files["src/secret"] = &fstest.MapFile{}
	for _, target := range []string{"secret", "../outside", "/d/e/f", "d/e/f/..", "bad"} {
		files["src/bad"] = link(target)
		selected := mustSelect(t, spec)
		text, err := fs.ReadLink(selected, "bad")
		require.NoError(t, err)
		assert.Equal(t, target, text)
		_, err = selected.Open("bad")
		assert.Error(t, err, target)
	}
}

func TestSelectLeavesOutTheDestinationAndHeedsOnly(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "", "src/d/b": "", "src/out/c": ""})
	spec := box.Spec()
	spec.Into = "src/out"
	assert.ElementsMatch(t, []string{"a", "d", "d/b"}, slices.Collect(maps.Keys(describeFS(t, mustSelect(t, spec)))))
	spec.Only = []string{"d", "gone"}
	assert.ElementsMatch(t, []string{"d", "d/b"}, slices.Collect(maps.Keys(describeFS(t, mustSelect(t, spec)))))
}

func TestSelectIsRefusedAsASyncIs(t *testing.T) {
	files := fstest.MapFS{"one/f": {Data: []byte("$unknown")}, "two/f": {}}
	for reason, from := range map[error][]treesync.Source{
		treesync.ErrSourceMissing: {{FS: files, Path: "gone"}},
		treesync.ErrDuplicate:     {{FS: files, Path: "one"}, {FS: files, Path: "two"}},
		treesync.ErrBadSource:     {{FS: files, Path: "one", Expand: map[string]string{}}},
		treesync.ErrInvalidSpec:   nil,
	} {
		_, err := treesync.Select(t.Context(), treesync.Spec{From: from})
		assert.ErrorIs(t, err, reason)
	}
}

func TestSelectRefusesANearMissUnlessItIsAllowed(t *testing.T) {
	spec := treesync.Spec{From: []treesync.Source{{FS: fstest.MapFS{"app/prod.env": {}}}}, Exclude: []string{"*.env"}}
	spec.Preserve.Include = []string{"prod.env"} // It has no effect.
	_, err := treesync.Select(t.Context(), spec)
	require.ErrorIs(t, err, treesync.ErrLikelyMistake)
	assert.ErrorContains(t, err, "**/*.env")

	spec.Allow = []treesync.Mistake{treesync.MistakeNearMiss}
	assert.Contains(t, describeFS(t, mustSelect(t, spec)), "app/prod.env")

	var hints []string
	spec.Include, spec.OnWarning = []string{"typo"}, func(w treesync.Warning) { hints = append(hints, w.Message) }
	assert.Empty(t, describeFS(t, mustSelect(t, spec)))
	assert.Contains(t, fmt.Sprint(hints), `"typo"`)
}

// Each transformed file that a sync has open takes 64 KiB or more of a budget of 64 MiB.
func TestASelectionCanHaveManyTransformedFilesOpen(t *testing.T) {
	files := fstest.MapFS{"f": {Data: []byte("a\n")}}
	selected := mustSelect(t, treesync.Spec{From: []treesync.Source{{FS: files}}, EOL: treesync.EOLCRLF})
	for range 1100 {
		file, err := selected.Open("f")
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, file.Close()) })
	}
}

func TestASelectedFileThatIsWrittenWhileItIsReadGivesAnError(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "old"})
	file, err := mustSelect(t, box.Spec()).Open("f")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	require.NoError(t, os.WriteFile(box.Path("src/f"), []byte("longer"), 0o644))
	_, err = io.ReadAll(file)
	assert.ErrorContains(t, err, "changing")
}

func TestAPanicInATransformReachesTheCallerOfOpen(t *testing.T) {
	files := fstest.MapFS{"f": {Data: []byte("old")}}
	spec := treesync.Spec{From: []treesync.Source{{FS: files}}}
	spec.EachFile = func(file *treesync.File) error {
		file.Transform = func(content []byte) ([]byte, error) {
			if string(content) != "old" {
				panic(panicValue)
			}
			return content, nil
		}
		return nil
	}
	selected := mustSelect(t, spec)
	files["f"].Data = []byte("new")
	assert.PanicsWithValue(t, panicValue, func() { _, _ = selected.Open("f") })
}
