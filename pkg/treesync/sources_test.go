package treesync_test

import (
	"archive/zip"
	"bytes"
	"embed"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

//go:embed testdata/theme
var theme embed.FS

// zipOf stores the files uncompressed, and gives directories no entries of their own.
func zipOf(t *testing.T, files tree) string {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: strings.TrimSuffix(name, " again"), Modified: someDate}
		content, isLink := strings.CutPrefix(files[name], link)
		if isLink {
			header.SetMode(fs.ModeSymlink | 0o777)
		} else if strings.HasSuffix(name, ".sh") {
			header.SetMode(0o755)
		}
		file, err := writer.CreateHeader(header)
		require.NoError(t, err)
		_, err = file.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.String()
}

func TestAThemeFileReturnsWhenItsOverrideGoes(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/index.html": "local page\n", "src/own": "own"})
		spec := box.Spec()
		spec.From = append(spec.From, treesync.Source{FS: theme, Path: "testdata/theme"})
		spec.Duplicates = treesync.DuplicatesFirst
		mustSync(t, spec)
		box.Require("dst", tree{"index.html": "local page\n", "own": "own", "css/site.css": "theme style\n"})
		box.RequireMode("dst/css/site.css", 0o644)
		box.RequireMode("dst/css", 0o755)

		box.Remove("src/index.html")
		require.Equal(t, []string{"update index.html"}, mustSync(t, spec).changes)
		require.Equal(t, "theme page\n", box.Read("dst")["index.html"])
		require.Empty(t, mustSync(t, spec).changes)
	})
}

func TestAnyFSIsASource(t *testing.T) {
	files := tree{"a": "a", "d/b": "b"}
	archive := zipOf(t, files)
	zipped, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	disk, memory := treetest.New(t, treetest.Native), treetest.New(t, treetest.Memory)
	disk.Write(files)
	memory.Write(files)
	for name, source := range map[string]fs.FS{
		"MapFS": fstest.MapFS{"a": {Data: []byte("a")}, "d/b": {Data: []byte("b")}},
		"zip":   zipped, "DirFS": os.DirFS(disk.Root), "afero": afero.NewIOFS(afero.NewBasePathFs(memory.Files, memory.Root)),
	} {
		t.Run(name, func(t *testing.T) {
			box := treetest.New(t, treetest.Native)
			spec := box.Spec()
			spec.From = []treesync.Source{{FS: source}, {FS: source, Path: "a"}, {FS: source, Path: "d/b", Into: "one"}}
			mustSync(t, spec)
			box.Require("dst", tree{"a": "a", "d/b": "b", "one/b": "b"})
			box.RequireMode("dst/a", 0o644)
			require.Empty(t, mustSync(t, spec).changes)
		})
	}
}

func TestOverlapThatNoPathShowsIsRefused(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"dst/deep/input/f": "f", "src/l": link + "../dst/deep/input"})
	spec := box.Spec()
	for _, path := range []string{".", "f"} {
		spec.From = []treesync.Source{{FS: os.DirFS(box.Path("dst/deep/input")), Path: path}}
		mustRefuse(t, box, spec, treesync.ErrOverlap)
	}
	spec = treesync.Spec{Into: "dst", Filesystem: afero.NewBasePathFs(box.Files, box.Root), Symlinks: treesync.SymlinksFollow}
	for _, path := range []string{"src", "src/l", "src/l/f"} {
		spec.From = []treesync.Source{{Path: path}}
		mustRefuse(t, box, spec, treesync.ErrOverlap)
	}
}

func TestASourceThatIsStrippedAwayGivesNothing(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/f": "f"})
	spec := box.Spec()
	spec.AllowEmpty = true
	for _, path := range []string{"src", "src/f"} {
		for _, flatten := range []bool{false, true} {
			spec.From = []treesync.Source{{Path: path, Strip: 1, Into: "a/b", Flatten: flatten}}
			mustSync(t, spec)
			box.Require("dst", tree{})
		}
	}
}

func TestWrappedAferoFilesystems(t *testing.T) {
	files := tree{"src/d/f": "new!", "src/kind/x": "x", "dst/d/f": "old", "dst/kind": "file", "dst/stale/s": "s"}
	treetest.Each(t, []treetest.Backend{treetest.Native, treetest.Memory}, func(t *testing.T, box *sandbox) {
		box.Write(files)
		spec := treesync.Spec{From: []treesync.Source{{Path: "src"}}, Into: "dst", Filesystem: afero.NewBasePathFs(box.Files, box.Root)}
		mustSync(t, spec)
		box.Require("dst", box.Read("src"))
		require.Empty(t, mustSync(t, spec).changes)
	})
	t.Run("a link that would be rewritten", func(t *testing.T) {
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src/l": link + "target"})
		mustFail(t, treesync.Spec{From: []treesync.Source{{Path: "src"}}, Into: "dst", Filesystem: afero.NewBasePathFs(box.Files, box.Root)}, "Spec.Symlinks")
		box.Require("dst", tree{})
	})
	t.Run("a removal that does not take", func(t *testing.T) {
		box := treetest.New(t, treetest.Memory)
		box.Write(tree{"src/f": "f", "dst/stale": "s"})
		spec := box.Spec()
		spec.Filesystem = afero.NewCopyOnWriteFs(box.Files, afero.NewMemMapFs())
		require.Zero(t, mustFail(t, spec, "stale").Deleted)
	})
}

func TestUnzip(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src": zipOf(t, tree{"pkg/bin/run.sh": "run", "pkg/doc.txt": "v1", `pkg\win\caf` + "\x82": "w", "pkg/empty/": "", "top": "t"})})
		spec := box.Spec()
		spec.From[0].Unpack, spec.From[0].Strip = true, 1
		mustSync(t, spec)
		box.Require("dst", tree{"bin/run.sh": "run", "doc.txt": "v1", "win/café": "w", "empty/": ""})
		for path, perm := range map[string]fs.FileMode{"bin": 0o755, "empty": 0o755, "bin/run.sh": 0o755, "doc.txt": 0o644} {
			box.RequireMode("dst/"+path, perm)
		}
		before := box.Fingerprint("dst")
		mustSync(t, spec)
		require.Equal(t, before, box.Fingerprint("dst"))

		box.Write(tree{"src": zipOf(t, tree{"pkg/doc.txt": "v2"})})
		mustSync(t, spec)
		box.Require("dst", tree{"doc.txt": "v2"})
	})
}

func TestLinksInAnArchive(t *testing.T) {
	treetest.NeedLinks(t)
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src": zipOf(t, tree{"d/f": "f", "l": link + "d"})})
	spec := box.Spec()
	spec.From[0].Unpack = true
	mustSync(t, spec)
	box.Require("dst", tree{"d/f": "f", "l": link + "d"})
	spec.Symlinks = treesync.SymlinksFollow
	mustSync(t, spec)
	box.Require("dst", tree{"d/f": "f", "l/f": "f"})
}

func TestBadArchivesAreNamed(t *testing.T) {
	sound := zipOf(t, tree{"entry": "the content"})
	for mention, archive := range map[string]string{
		`"../evil"`: zipOf(t, tree{"../evil": ""}), `"/../evil"`: zipOf(t, tree{"/../evil": ""}), `"a/../../evil"`: zipOf(t, tree{`a\..\..\evil`: ""}),
		`"l/evil"`: zipOf(t, tree{"l": link + "..", "l/evil": ""}), "stands twice": zipOf(t, tree{"f": "1", "f again": "2"}),
		"not a valid zip": sound[:len(sound)/2],
	} {
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src": archive})
		spec := box.Spec()
		spec.From[0].Unpack = true
		mustRefuse(t, box, spec, treesync.ErrBadSource, "src", mention)
	}

	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src": strings.Replace(sound, "content", "CONTENT", 1), "dst/stale": "s"})
	spec := box.Spec()
	spec.From[0].Unpack = true
	for _, mode := range []treesync.Spec{{}, {DeleteFirst: true}, {DryRun: true}} {
		spec.DeleteFirst, spec.DryRun = mode.DeleteFirst, mode.DryRun
		require.Empty(t, mustFail(t, spec, "src/entry", "checksum").changes)
		box.Require("dst", tree{"stale": "s"})
	}
}

func TestOddNames(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		for _, name := range []string{"a\nb", "caf\xe9\xff", strings.Repeat("n", 255), "-n", `back\slash`, " ", "..."} {
			if !treetest.TakesNames(t, name) {
				continue // The other names are still worth trying.
			}
			for _, text := range []string{"created", "updated!"} {
				box.Write(tree{"src/stays": "", "src/" + name: text, "src/d/" + name + "/" + name: text})
				mustSync(t, box.Spec())
				box.Require("dst", box.Read("src"))
			}
			box.Remove("src/" + name)
			box.Remove("src/d")
			mustSync(t, box.Spec())
			box.Require("dst", tree{"stays": ""})
		}
	})
}
