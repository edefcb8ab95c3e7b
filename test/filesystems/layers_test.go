package filesystems_test

import (
	"archive/tar"
	"archive/zip"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/spf13/afero/tarfs"
	"github.com/spf13/afero/zipfs"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
	"github.com/treesync/treesync/test/treetest"
)

var textFiles = regexp.MustCompile(`\.txt$`)

func TestACacheOrAFilterIsNoDestination(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a.txt": "a", "dst/stale.txt": ""})
	for name, on := range map[string]afero.Fs{
		"CacheOnReadFs": afero.NewCacheOnReadFs(box.Files, afero.NewMemMapFs(), 0),
		"RegexpFs":      afero.NewRegexpFs(box.Files, textFiles),
	} {
		box.Engine = on
		mustRefuse(t, box, box.Spec(), treesync.ErrInvalidSpec, name)

		// Inside another wrapper it cannot be recognised.
		box.Engine = filesystems.Embedding(on)
		require.Zero(t, mustFail(t, box.Spec(), "a.txt").Deleted)
		require.Contains(t, box.Read("dst"), "stale.txt")
	}
}

func TestARenameThatIsIgnoredIsAFailure(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a/": "", "dst/a": "file"})
	box.Engine = filesystems.Embedding(afero.NewRegexpFs(box.Files, regexp.MustCompile(`.`)))
	spec := box.Spec()
	spec.AllowEmpty = true
	mustFail(t, spec, "ignored the rename")
}

func TestAFilterIsASource(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a.txt": "a", "src/d/b.txt": "b", "src/c.log": "c", "dst/c.log": "c"})
	spec := box.Spec()
	spec.From = []treesync.Source{{Path: box.Path("src"), Filesystem: afero.NewRegexpFs(box.Files, textFiles)}}
	mustSync(t, spec)
	box.Require("dst", tree{"a.txt": "a", "d/b.txt": "b"})
}

func TestACacheIsASourceOnceModesAreGiven(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "a", "src/d/b": "b"})
	spec := box.Spec()
	spec.From = []treesync.Source{{Path: box.Path("src"), Filesystem: afero.NewCacheOnReadFs(box.Files, afero.NewMemMapFs(), 0)}}
	mustRefuse(t, box, spec, treesync.ErrInvalidSpec, "Source.FileMode")

	spec.FileMode, spec.DirMode = 0o644, 0o755
	mustSync(t, spec)
	box.Require("dst", box.Read("src"))
	require.Equal(t, 3, mustSync(t, spec).Unchanged)
}

func TestCopyOnWriteNeverReportsADeletionInItsBase(t *testing.T) {
	for name, inLayer := range map[string]tree{"in the base": {}, "in both": {"dst/stale": "layer"}} {
		t.Run(name, func(t *testing.T) {
			base, layer := treetest.New(t, treetest.Memory), treetest.New(t, treetest.Memory)
			files := tree{"src/a": "new", "src/d/b": "new", "dst/a": "old", "dst/stale": "base"}
			base.Write(files)
			layer.Write(inLayer)
			layer.Engine = afero.NewCopyOnWriteFs(base.Files, layer.Files)
			require.Zero(t, mustFail(t, layer.Spec(), "still shows it").Deleted)
			layer.Require("dst", tree{"a": "new", "d/b": "new"})
			base.Require("", files)
		})
	}
}

func TestReadOnlyFsIsASourceAndNoDestination(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "a", "dst/stale": ""})
	readOnly := afero.NewReadOnlyFs(box.Files)
	spec := box.Spec()
	spec.From = []treesync.Source{{Path: box.Path("src"), Filesystem: readOnly}}
	spec.Filesystem = readOnly
	mustFail(t, spec, "not permitted")
	box.Require("dst", tree{"stale": ""})

	spec.Filesystem = box.Files
	mustSync(t, spec)
	box.Require("dst", tree{"a": "a"})
}

func TestVirtualDirectoriesAreASourceAsAnFS(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "a", "src/d/b": "b"})
	spec := box.Spec()
	spec.From = []treesync.Source{{FS: afero.NewIOFS(filesystems.VirtualDirs{Fs: afero.NewBasePathFs(box.Files, box.Path("src"))})}}
	mustSync(t, spec)
	box.Require("dst", box.Read("src"))
}

func TestALayerInTheDestinationIsRefused(t *testing.T) {
	treetest.Each(t, []treetest.Backend{treetest.Native, treetest.Memory}, func(t *testing.T, box *sandbox) {
		box.Write(tree{"site/index": "i", "site/style": "overridden", "dst/old/theme/style": "s"})
		site, theme := afero.NewBasePathFs(box.Files, box.Path("site")), afero.NewBasePathFs(box.Files, box.Path("dst/old/theme"))
		for _, overlay := range []afero.Fs{afero.NewCopyOnWriteFs(theme, site), afero.NewCopyOnWriteFs(site, theme)} {
			spec := box.Spec()
			spec.From = []treesync.Source{{Filesystem: overlay}}
			mustRefuse(t, box, spec, treesync.ErrOverlap, "lies inside it")
		}
	})
}

// grafted shows one directory under another's path, as Hugo's mounts do.
type grafted struct {
	afero.Fs
	at, shown string
}

func (g grafted) resolve(name string) string {
	return strings.Replace(filepath.FromSlash(name), g.at, g.shown, 1)
}
func (g grafted) Open(name string) (afero.File, error)  { return g.Fs.Open(g.resolve(name)) }
func (g grafted) Stat(name string) (fs.FileInfo, error) { return g.Fs.Stat(g.resolve(name)) }

func TestADirectoryOfTheDestinationThatIsShownInASourceIsRefused(t *testing.T) {
	treetest.NeedModes(t) // Windows shows no change times through afero.
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/index": "i", "src/assets/": "", "dst/theme/style": "s"})
	spec := box.Spec()
	spec.From = []treesync.Source{{Path: box.Path("src"), Filesystem: grafted{box.Files, box.Path("src/assets"), box.Path("dst/theme")}}}
	mustRefuse(t, box, spec, treesync.ErrOverlap, "one directory")
}

func TestAferosArchivesAreNoSource(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"dst/d/f": "its directory has no entry"})
	for _, on := range []afero.Fs{zipfs.New(&zip.Reader{}), tarfs.New(tar.NewReader(strings.NewReader("")))} {
		spec := box.Spec()
		spec.From = []treesync.Source{{Filesystem: on}}
		mustRefuse(t, box, spec, treesync.ErrInvalidSpec, "Source.Unpack")
	}
}

func TestAWrapperOfTheDiskTakesItsLock(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "dst/": ""})
	for on, root := range map[afero.Fs]string{afero.NewBasePathFs(box.Files, box.Root): "", filesystems.Embedding(box.Files): box.Root} {
		plan, err := treesync.Prepare(t.Context(), treesync.Spec{Filesystem: on, Dir: root, From: []treesync.Source{{Path: "src"}}, Into: "dst"})
		require.NoError(t, err)
		_, err = disk.New().TryLock(box.Path("dst"))
		require.ErrorIs(t, err, fsys.ErrLocked)
		require.NoError(t, plan.Close())
	}
}
