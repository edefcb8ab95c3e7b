package fsys_test

import (
	"io"
	"io/fs"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
	"github.com/treesync/treesync/test/treetest"
)

// Every handle has to pass all of this file.

func open(t *testing.T, box *treetest.Sandbox, tree treetest.Tree) fsys.WriteDir {
	box.Write(tree)
	dir, err := virtual.FromAfero(box.Engine, 0).OpenRoot(box.Root)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dir.Close()) })
	return dir.(fsys.WriteDir)
}

func onEveryHandle(t *testing.T, test func(*testing.T, *treetest.Sandbox)) {
	treetest.Each(t, treetest.Backends, test)
	filesystems.Each(t, filesystems.Kinds, test)
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	onEveryHandle(t, func(t *testing.T, box *treetest.Sandbox) {
		dir, date := open(t, box, nil), time.Unix(1_700_000_000, 123_456_700)
		if _, inWholeSeconds := box.Engine.(filesystems.SFTP); inWholeSeconds {
			date = date.Truncate(time.Second)
		}
		require.NoError(t, dir.Mkdir("d", 0o700))
		file, err := dir.Create("temp", 0o600)
		require.NoError(t, err)
		_, err = io.WriteString(file, "text")
		require.NoError(t, err)
		require.NoError(t, file.Finish(fsys.Meta{Perm: 0o766, Modified: date, Flush: true}))
		require.NoError(t, dir.Rename("temp", "f"))
		require.NoError(t, dir.Sync())

		for range 2 {
			entries, err := dir.List()
			require.NoError(t, err)
			require.ElementsMatch(t, []fsys.Entry{{Name: "d", Type: fsys.Directory}, {Name: "f", Type: fsys.File}}, entries)
		}
		info, err := dir.Stat("f")
		require.NoError(t, err)
		require.Equal(t, box.Stored(0o766, fsys.File), info.Perm)
		require.True(t, date.Equal(info.Modified))

		reader, err := dir.Open("f")
		require.NoError(t, err)
		opened, err := reader.Info()
		require.NoError(t, err)
		require.Equal(t, info, opened)
		text, err := io.ReadAll(reader)
		require.NoError(t, err)
		require.Equal(t, "text", string(text))
		require.NoError(t, reader.Close())
	})
}

func TestNothingIsClobbered(t *testing.T) {
	onEveryHandle(t, func(t *testing.T, box *treetest.Sandbox) {
		tree := treetest.Tree{"f": "f", "g": "g", "full/x": "x", "empty/": ""}
		dir := open(t, box, tree)
		_, err := dir.Create("f", 0o644)
		require.ErrorIs(t, err, fs.ErrExist)
		require.ErrorIs(t, dir.Mkdir("empty", 0o755), fs.ErrExist)
		require.ErrorIs(t, dir.Rename("f", "g"), fs.ErrExist)
		require.ErrorIs(t, dir.Rename("full", "empty"), fs.ErrExist)
		require.ErrorIs(t, dir.RemoveDir("full"), fs.ErrExist)
		require.ErrorIs(t, dir.Remove("missing"), fs.ErrNotExist)
		require.Error(t, dir.Replace("f", "empty"))
		require.Error(t, dir.Remove("empty"))
		require.Error(t, dir.RemoveDir("f"))
		box.Require("", tree)
	})
}

func TestAnEntryMovesOnlyToAFreeName(t *testing.T) {
	onEveryHandle(t, func(t *testing.T, box *treetest.Sandbox) {
		root := open(t, box, treetest.Tree{"f": "f", "tree/x": "x", "d/taken": "taken", "d/empty/": ""})
		opened, err := root.OpenDir("d")
		require.NoError(t, err)
		d := opened.(fsys.WriteDir)
		require.ErrorIs(t, root.Move("f", d, "taken"), fs.ErrExist)
		require.ErrorIs(t, root.Move("tree", d, "empty"), fs.ErrExist)
		require.ErrorIs(t, root.Move("missing", d, "new"), fs.ErrNotExist)
		require.NoError(t, root.Move("f", d, "g"))
		require.NoError(t, d.Close())
		box.Require("", treetest.Tree{"d/g": "f", "tree/x": "x", "d/taken": "taken", "d/empty/": ""})
	})
}

func TestOnlyOurOwnFormIsATemporaryName(t *testing.T) {
	for depth := range 100 {
		found, isTemp := fsys.TempDepth(fsys.TempName(depth))
		require.True(t, isTemp)
		require.Equal(t, depth, found)
	}
	for _, rest := range []string{"", "notes", "notes+", "+1", "a+-1", "a+01", "a++1", "A+1", "a+1.txt", "my-notes+1", "zzzzzzzzzz+1"} {
		require.False(t, fsys.IsTempName(fsys.TempPrefix+rest), rest)
	}
}

func TestLinksAreNeverFollowed(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *treetest.Sandbox) {
		treetest.NeedLinks(t)
		dir := open(t, box, treetest.Tree{"real/d/x": "x", "real/f": "f", "g": "g"})
		before := box.Fingerprint("real")
		for name, target := range map[string]string{"to-dir": "real/d", "to-file": "real/f", "to-nothing": "real/new"} {
			require.NoError(t, dir.Symlink(target, name))
			text, err := dir.ReadLink(name)
			require.NoError(t, err)
			require.Equal(t, target, text)
			info, err := dir.Stat(name)
			require.NoError(t, err)
			require.Equal(t, fsys.Symlink, info.Type)

			_, err = dir.OpenDir(name)
			require.Error(t, err)
			_, err = dir.Open(name)
			require.Error(t, err)
			_, err = dir.Create(name, 0o644)
			require.ErrorIs(t, err, fs.ErrExist)
			require.Error(t, dir.Retouch(name, fsys.Meta{Perm: 0o700}))
			require.Error(t, dir.RemoveDir(name))
		}
		require.NoError(t, dir.Replace("g", "to-file"))
		require.NoError(t, dir.Remove("to-dir"))
		require.Equal(t, before, box.Fingerprint("real"))
	})
}

func TestLocationsAreJudgedByIdentity(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{"real/deep/": "", "alias": treetest.LinkTo + "real/deep"})
	locate := func(path string) *fsys.Location {
		at, err := fsys.Locate(disk.New(), fsys.Join(box.Root, path))
		require.NoError(t, err)
		return at
	}
	const outside = "!"
	dotDot := ""
	if runtime.GOOS == "windows" {
		dotDot = outside // There, ".." is resolved before any link.
	}
	for _, c := range []struct{ path, dir, want string }{
		{"alias", "real", "deep"},
		{"alias/..", "real/", dotDot},
		{"alias/new/./sub", "real", "deep/new/sub"},
		{"alias/new/sub", "real/deep/new", "sub"},
		{"alias/newer", "real/deep/new", outside},
		{"real", "alias", outside},
	} {
		got, within := identity.Within(locate(c.path), locate(c.dir))
		if !within {
			got = outside
		}
		require.Equal(t, c.want, got, "%s in %s", c.path, c.dir)
	}
}

func TestANameChangesItsCase(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *treetest.Sandbox) {
		box.Write(treetest.Tree{"src/docs/readme": "text", "src/docs/deep/f": "f", "dst/Docs/README": "text", "dst/Docs/Deep/old": ""})
		box.Chmod("src/docs/readme", 0o444)
		box.Chmod("dst/Docs/README", 0o444)
		_, err := treesync.Sync(t.Context(), box.Spec())
		require.NoError(t, err)
		box.Require("dst", box.Read("src"))
		box.RequireMode("dst/docs/readme", 0o444)
	})
}

func TestAnOpenDirectoryGoesWithItsParent(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *treetest.Sandbox) {
		root := open(t, box, treetest.Tree{"a/b/": ""})
		a, err := root.OpenDir("a")
		require.NoError(t, err)
		b, err := a.OpenDir("b")
		require.NoError(t, err)
		require.NoError(t, a.(fsys.WriteDir).RemoveDir("b"))
		require.NoError(t, root.RemoveDir("a"))
		box.Require("", treetest.Tree{})
		require.NoError(t, a.Close())
		require.NoError(t, b.Close())
	})
}

func TestAFileIsKnownUnderEachOfItsNames(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *treetest.Sandbox) {
		root := open(t, box, treetest.Tree{"f": "same", "g": "same", "d/": ""})
		require.False(t, box.Info("f").Shared)
		d, err := root.OpenDir("d")
		require.NoError(t, err)
		require.NoError(t, root.Link("f", d.(fsys.WriteDir), "f"))
		require.NoError(t, d.Close())

		f := box.Info("f")
		require.True(t, f.Shared)
		require.NotZero(t, f.Changed)
		require.Equal(t, f.ID, box.Info("d/f").ID)
		require.NotEqual(t, f.ID, box.Info("g").ID)
		require.ErrorIs(t, root.Retouch("f", fsys.Meta{Perm: 0o444}), fsys.ErrReplaced)
	})
}

func TestALockIsHeldOnce(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{"a/": "", "b/": ""})
	for _, dir := range []string{"a", "b", "a"} {
		lock, err := disk.New().TryLock(box.Path(dir))
		require.NoError(t, err)
		_, err = disk.New().TryLock(box.Path(dir))
		require.ErrorIs(t, err, fsys.ErrLocked)
		other, err := disk.New().TryLock(box.Root)
		require.NoError(t, err)
		require.NoError(t, other.Close())
		require.NoError(t, lock.Close())
	}
}
