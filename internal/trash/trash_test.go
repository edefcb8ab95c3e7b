package trash_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

type tree = treetest.Tree

// site is a sandbox in which src is synced into dst, with a record and a trash.
type site struct {
	*treetest.Sandbox
	t    *testing.T
	spec treesync.Spec
}

func newSite(t *testing.T, files tree) *site {
	s := &site{Sandbox: treetest.New(t, treetest.Native), t: t}
	s.Write(files)
	s.spec = s.Spec()
	s.spec.CacheDir, s.spec.TrashDir, s.spec.Force = s.Path("cache"), s.Path("trash"), true
	return s
}

func (s *site) sync() treesync.Result {
	s.t.Helper()
	result, err := treesync.Sync(s.t.Context(), s.spec)
	require.NoError(s.t, err)
	return result
}

func (s *site) undo() error {
	_, err := treesync.UndoSpec(s.t.Context(), s.spec)
	return err
}

func (s *site) runs() []treesync.TrashFolder { return treesync.ListTrash(s.Path("trash")) }

func (s *site) folderOf(run treesync.TrashFolder) string { return s.Relative(filepath.Dir(run.Path)) }

func (s *site) edit(path, old, replacement string) {
	text, err := os.ReadFile(s.Path(path))
	require.NoError(s.t, err)
	edited := regexp.MustCompile(old).ReplaceAllLiteralString(string(text), replacement)
	require.NotEqual(s.t, string(text), edited)
	require.NoError(s.t, os.WriteFile(s.Path(path), []byte(edited), 0o600))
}

// letAnHourPass makes the next sync read all folders.
func (s *site) letAnHourPass() {
	stamps, err := filepath.Glob(s.Path("trash/pruned-*"))
	require.NoError(s.t, err)
	for _, stamp := range stamps {
		s.Touch(s.Relative(stamp), time.Now().Add(-61*time.Minute))
	}
}

// withVersion1Folder unpacks a folder that release 0.3 made, and puts the destination as
// that run left it. Only what depends on the machine is replaced.
func withVersion1Folder(t *testing.T) (s *site, folder string) {
	s = newSite(t, tree{"src/index.html": "site\n", "src/css/a.css": "css\n", "dst/index.html": "site\n", "dst/css/a.css": "css\n"})
	_, err := treesync.Sync(t.Context(), treesync.Spec{From: []treesync.Source{{Path: "testdata/version1.tar.gz", Unpack: true}}, Into: s.Path("trash")})
	require.NoError(t, err)
	folder = s.folderOf(s.runs()[0])
	s.edit(folder+"/about.txt", `into ".*"`, fmt.Sprintf("into %q", s.Path("dst")))
	css := s.Info("dst/css/a.css")
	s.Touch("src/css/a.css", css.Modified)
	s.edit(folder+"/written.txt", `a.css" target "" size 4 .*`,
		fmt.Sprintf(`a.css" target "" size 4 modified %d changed %d inode %d`, css.Modified.UnixNano(), css.Changed.UnixNano(), css.ID.Inode))
	return s, folder
}

func TestAFolderOfVersion1IsListedAndUndone(t *testing.T) {
	s, folder := withVersion1Folder(t)
	run := treesync.ListTrash(s.Path("trash"), s.Path("dst"))[0]
	require.Equal(t, []any{filepath.Base(folder), 2, 2}, []any{run.ID, run.Files, run.Trashed})

	s.sync()
	require.NoError(t, s.undo())
	s.Require("dst", tree{"index.html": "mine\n", "tax/2025.pdf": "pdf\n", "empty/": ""})
	s.RequireMode("dst/tax/2025.pdf", 0o600)
	s.RequireMode("dst/tax", 0o750)
	require.EqualValues(t, 1_500_000_000, s.Info("dst/tax/2025.pdf").Modified.Unix())
	require.NoDirExists(t, s.Path(folder))
}

func TestAFolderOfVersion1Expires(t *testing.T) {
	for days, stays := range map[int]bool{13: true, 15: false} {
		s, folder := withVersion1Folder(t)
		s.Touch(folder, time.Now().AddDate(0, 0, -days))
		s.sync()
		require.Equal(t, stays, s.Read(folder) != nil, "after %d days", days)
	}
}

func TestAFolderExpiresEvenIfNothingChanges(t *testing.T) {
	s := newSite(t, tree{"src/f": "f", "dst/mine": "mine"})
	s.sync()
	s.Touch(s.folderOf(s.runs()[0]), time.Now().AddDate(0, 0, -15))
	s.letAnHourPass()
	require.False(t, s.sync().Changed())
	require.Empty(t, s.runs())
}

func TestOnlyTheLatestSyncsKeepTheirOwnCopies(t *testing.T) {
	s := newSite(t, tree{"src/page": "0"})
	s.sync()
	s.Write(tree{"dst/mine": "mine"})
	var first string
	for version := 1; version <= 23; version++ {
		s.Write(tree{"src/page": strings.Repeat("x", version)})
		if id := s.sync().Run; version == 1 {
			first = id
		}
	}
	runs := s.runs()
	require.Len(t, runs, 21, "twenty, and the one with a foreign file")
	require.Equal(t, first, runs[20].ID)
	s.Require(s.Relative(runs[20].Path), tree{"mine": "mine"})

	for range 20 {
		require.NoError(t, s.undo())
	}
	require.ErrorIs(t, s.undo(), treesync.ErrSourceMissing, "the two syncs after the first have lost their folders")

	_, err := treesync.UndoRun(t.Context(), s.spec, first)
	require.ErrorContains(t, err, "only those of the latest 20 syncs are kept")
	require.Equal(t, "mine", s.Read("dst")["mine"])
}

func TestTheOldestOwnCopiesMakeRoomAndForeignFilesNever(t *testing.T) {
	s := newSite(t, tree{"src/page": "0"})
	s.sync()
	for version := 1; version <= 3; version++ {
		s.Write(tree{"src/page": strings.Repeat("x", version), "dst/mine": fmt.Sprint(version)})
		s.sync()
	}
	s.edit(s.folderOf(s.runs()[1])+"/about.txt", `totals .*`, "totals 1 1 1 3000000000")
	s.letAnHourPass()
	s.sync()
	runs := s.runs()
	s.Require(s.Relative(runs[0].Path), tree{"page": "xx", "mine": "3"})
	s.Require(s.Relative(runs[1].Path), tree{"mine": "2"})
	s.Require(s.Relative(runs[2].Path), tree{"mine": "1"})
}

func TestTheListGrowsLinearlyWithDepth(t *testing.T) {
	sizeAt := func(depth int) int64 {
		s := newSite(t, tree{"src/" + strings.Repeat("d/", depth) + "f": "f", "dst/": ""})
		s.sync()
		return s.Info(s.folderOf(s.runs()[0]) + "/changes.txt").Size
	}
	require.Less(t, sizeAt(80), 4*sizeAt(20)+200)
}

func TestAFileThatIsStillOpenDoesNotChangeInTheTrashUnnoticed(t *testing.T) {
	treetest.NeedModes(t) // Windows replaces no open file.
	for name, isOwn := range map[string]bool{"own": true, "foreign": false} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, tree{"src/log": "before"})
			s.sync()
			if !isOwn {
				s.Write(tree{"dst/log": "BEFORE"})
			}
			held, err := os.OpenFile(s.Path("dst/log"), os.O_WRONLY|os.O_APPEND, 0)
			require.NoError(t, err)
			s.Write(tree{"src/log": "second version", "src/new": "new"})
			s.sync()
			_, err = held.WriteString(" and after")
			require.NoError(t, err)
			require.NoError(t, held.Close())

			if err := s.undo(); err != nil {
				require.ErrorContains(t, err, "someone has written to it since it was saved")
				require.Equal(t, "before and after", strings.ToLower(s.Read("dst")["log"]))
				require.Contains(t, s.Read("dst"), "new")
			} else {
				require.False(t, isOwn)
				s.Require("dst", tree{"log": "BEFORE"})
			}
		})
	}
}

func TestAFileWithAnotherLinkIsSavedAsACopy(t *testing.T) {
	s := newSite(t, tree{"src/f": "f", "dst/mine": "before"})
	require.NoError(t, os.Link(s.Path("dst/mine"), s.Path("elsewhere")))
	s.sync()
	require.NoError(t, os.WriteFile(s.Path("elsewhere"), []byte("after!"), 0o644))
	require.NoError(t, s.undo())
	s.Require("dst", tree{"mine": "before"})
}

func TestADamagedListStopsTheUndo(t *testing.T) {
	s := newSite(t, tree{"src/f": "f", "dst/mine": "mine"})
	s.sync()
	s.edit(s.folderOf(s.runs()[0])+"/changes.txt", `"mine"`, `"../mine"`)
	require.ErrorContains(t, s.undo(), "is damaged")
	s.Require("dst", tree{"f": "f"})
}

func TestAWatchersPassesAfterTheFirstAreOneRun(t *testing.T) {
	s := newSite(t, tree{"src/page": "first", "src/old": "old", "dst/": ""})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- treesync.Watch(ctx, s.spec, treesync.WatchOptions{}) }()
	await := func(want tree) {
		require.Eventually(t, func() bool {
			now, err := s.TryRead("dst")
			return err == nil && fmt.Sprint(now) == fmt.Sprint(want)
		}, time.Minute, 5*time.Millisecond)
	}
	await(tree{"page": "first", "old": "old"})
	require.Eventually(t, func() bool { return len(s.runs()) == 1 }, time.Minute, 5*time.Millisecond)
	s.Write(tree{"src/page": "second!"})
	await(tree{"page": "second!", "old": "old"})
	s.Write(tree{"src/page": "the third", "src/new": "new"})
	s.Remove("src/old")
	await(tree{"page": "the third", "new": "new"})
	stop()
	require.NoError(t, <-ended)

	require.Len(t, s.runs(), 2)
	s.Require(s.Relative(s.runs()[0].Path), tree{"page": "first", "old": "old"})
	require.NoError(t, s.undo())
	s.Require("dst", tree{"page": "first", "old": "old"})
}

func TestAForeignFileInADirectoryThatAWatcherMadeComesBack(t *testing.T) {
	s := newSite(t, tree{"src/page": "page", "dst/": ""})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- treesync.Watch(ctx, s.spec, treesync.WatchOptions{}) }()
	await := func(path string, isThere bool) {
		require.Eventually(t, func() bool {
			_, err := os.Lstat(s.Path(path))
			return (err == nil) == isThere
		}, time.Minute, 5*time.Millisecond)
	}
	await("dst/page", true)
	s.Write(tree{"src/d/x": "x"})
	await("dst/d/x", true)
	s.Write(tree{"mine/y": "precious"})
	s.Rename("mine", "dst/d/sub")
	s.Remove("src/d")
	await("dst/d", false)
	stop()
	require.NoError(t, <-ended)

	for s.Read("dst")["d/sub/y"] != "precious" {
		require.NoError(t, s.undo())
	}
}

func TestAnUndoDoesNotPassOverASyncThatHasNoFolder(t *testing.T) {
	for name, prepare := range map[string]func(*site){
		"no trash":    func(s *site) { s.spec.NoTrash = true },
		"a backup":    func(s *site) { s.spec.BackupDir = "backups" },
		"a new start": func(s *site) { s.Remove("dst") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, tree{"src/page": "1", "dst/mine": "mine"})
			first := s.sync().Run
			s.Write(tree{"src/page": "22"})
			prepare(s)
			require.Empty(t, s.sync().Run)
			err := s.undo()
			require.ErrorIs(t, err, treesync.ErrSourceMissing)
			require.ErrorContains(t, err, first)
			_, err = treesync.UndoRun(t.Context(), s.spec, first)
			require.NoError(t, err)
			s.Require("dst", tree{"page": "22", "mine": "mine"})
		})
	}
}
