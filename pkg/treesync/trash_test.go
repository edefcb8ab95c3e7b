package treesync_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func trashing(box *sandbox) treesync.Spec {
	spec := recording(box)
	spec.TrashDir = box.Path("trash")
	return spec
}

// saved returns what each run has saved, the latest first.
func saved(box *sandbox) (runs []tree) {
	for _, folder := range treesync.ListTrash(box.Path("trash")) {
		if folder.Files > 0 {
			runs = append(runs, box.Read(box.Relative(folder.Path)))
		}
	}
	return runs
}

func mustUndo(t *testing.T, box *sandbox) treesync.Result {
	t.Helper()
	result, err := treesync.UndoSpec(t.Context(), trashing(box))
	require.NoError(t, err)
	return result
}

func TestUndoGivesAMistypedDestinationBack(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		mine := tree{
			"index.html": "mine", "tax/2025.pdf": "pdf", "empty/": "", "shared/old": "old", "bare/": "",
			"was-dir/deep/f": "f", "was-file": "file", "locked/f": "f", "same": "same",
		}
		box.Write(tree{
			"src/index.html": "site", "src/css/a.css": "a", "src/shared/new": "new", "src/bare/new": "new",
			"src/was-dir": "file", "src/was-file/f": "f", "src/same": "same",
		})
		for path, content := range mine {
			box.Write(tree{"dst/" + path: content})
		}
		box.Touch("dst/tax/2025.pdf", someDate)
		modes := map[string]fs.FileMode{"dst/tax/2025.pdf": 0o600, "dst/tax": 0o770, "dst/shared": 0o700, "dst/locked": 0o555}
		for path, mode := range modes {
			box.Chmod(path, mode)
		}

		spec := trashing(box)
		spec.DryRun = true
		require.Equal(t, 6, mustSync(t, spec).Trashed)
		require.Nil(t, box.Read("trash"), "a dry run saves nothing")
		r := mustSync(t, trashing(box))
		require.Equal(t, 6, r.Trashed)
		require.Empty(t, r.warnings)
		box.Require("dst", box.Read("src"))
		folder := treesync.ListTrash(box.Path("trash"))[0]
		require.Equal(t, box.Path("dst"), folder.Into)
		box.RequireMode(box.Relative(filepath.Dir(folder.Path)), 0o700)

		require.Equal(t, 6, mustUndo(t, box).Trashed, "what the sync wrote is saved in turn")
		box.Require("dst", mine)
		require.True(t, someDate.Equal(box.Info("dst/tax/2025.pdf").Modified))
		for path, mode := range modes {
			box.RequireMode(path, mode)
		}
		require.Len(t, treesync.ListTrash(box.Path("trash")), 1, "only the undo is left")
		require.Equal(t, 6, mustSync(t, trashing(box)).Trashed, "what was put back is foreign again")
	})
}

func TestForeignLinksAreReportedAndOursAreNot(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "src/ours": link + "f", "src/both": link + "f", "dst/mine": link + "nowhere", "dst/both": link + "x"})
	require.Equal(t, 2, mustSync(t, trashing(box)).Trashed)
	mustUndo(t, box)
	box.Require("dst", tree{"mine": link + "nowhere", "both": link + "x"})

	mustSync(t, trashing(box))
	box.Remove("src/ours")
	require.Zero(t, mustSync(t, trashing(box)).Trashed)
}

func TestOurOwnCopiesAreSavedInSilence(t *testing.T) {
	for name, between := range map[string]func(*sandbox, *treesync.Spec){
		"as they are":            func(*sandbox, *treesync.Spec) {},
		"without times":          func(_ *sandbox, spec *treesync.Spec) { spec.NoTimes = true },
		"kept for a while":       func(box *sandbox, spec *treesync.Spec) { box.Remove("src/d"); spec.NoDelete = true },
		"compared quickly":       func(_ *sandbox, spec *treesync.Spec) { spec.Compare = treesync.CompareQuick },
		"given another mode":     func(_ *sandbox, spec *treesync.Spec) { spec.Compare, spec.FileMode = treesync.CompareQuick, 0o400 },
		"after a change of type": func(box *sandbox, _ *treesync.Spec) { box.Remove("src/d"); box.Write(tree{"src/d": "file"}) },
	} {
		t.Run(name, func(t *testing.T) {
			box := treetest.New(t, treetest.Native)
			box.Write(tree{"src/a": "1", "src/d/f": "f"})
			mustSync(t, trashing(box))
			spec := trashing(box)
			between(box, &spec)
			mustSync(t, spec)
			mustSync(t, spec)
			box.Remove("src")
			box.Write(tree{"src/a": "2"})
			before := box.Read("dst")
			require.Zero(t, mustSync(t, trashing(box)).Trashed)
			box.Require("dst", tree{"a": "2"})
			mustUndo(t, box)
			box.Require("dst", before)
		})
	}
}

func TestACopyIsOurOwnFromWhateverSource(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/photo": "the last copy", "other/page": "page"})
	mustSync(t, trashing(box))
	box.Remove("src")

	mistaken := trashing(box)
	mistaken.From[0].Path = "other"
	require.Zero(t, mustSync(t, mistaken).Trashed)
	require.Equal(t, []tree{{"photo": "the last copy"}}, saved(box))
}

func TestWhatWasOnlyAssumedToBeRightIsForeign(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "v1", "src/g": "v1", "dst/f": "v2", "dst/g": "v3"})
	for _, path := range []string{"src/f", "src/g", "dst/f", "dst/g"} {
		box.Touch(path, someDate)
	}
	require.NoError(t, os.Link(box.Path("dst/g"), box.Path("other")), "so that a new mode replaces it")
	spec := trashing(box)
	spec.Compare, spec.FileMode = treesync.CompareQuick, 0o400
	mustSync(t, spec)
	mustSync(t, trashing(box))
	require.Equal(t, []tree{{"f": "v2"}, {"g": "v3"}}, saved(box))
}

func TestAnEditAfterThePlanIsSaved(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/updated": "1", "src/deleted": "1"})
	mustSync(t, trashing(box))
	box.Remove("src/deleted")
	box.Write(tree{"src/updated": "2"})

	plan, err := treesync.Prepare(t.Context(), trashing(box))
	require.NoError(t, err)
	require.Zero(t, plan.Result().Trashed)
	edits := tree{"updated": "an edit", "deleted": "another"}
	box.Write(tree{"dst/updated": "an edit", "dst/deleted": "another"})
	result, err := plan.Apply(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, result.Trashed)
	require.Equal(t, []tree{edits}, saved(box))
}

func TestUndoLosesNothingEither(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "source", "src/b": "b", "src/d/c": "c", "src/d/e": "e", "dst/a": "first", "dst/gone": "gone"})
	mustSync(t, trashing(box))
	box.Write(tree{"dst/a": "second", "dst/b": "edited", "dst/d/added": "added", "dst/gone/in-the-way": "way"})

	before := box.Fingerprint("")
	spec := treesync.Spec{Into: "dst", Dir: box.Root, TrashDir: box.Path("trash"), DryRun: true}
	planned, err := treesync.UndoSpec(t.Context(), spec)
	require.NoError(t, err)
	require.Equal(t, before, box.Fingerprint(""))
	require.Equal(t, 4, planned.Trashed)

	undo := mustUndo(t, box)
	require.Equal(t, 4, undo.Trashed)
	box.Require("dst", tree{"a": "first", "gone": "gone", "b": "edited", "d/added": "added"})
	require.Equal(t, []tree{tree{"a": "second", "gone/in-the-way": "way", "d/c": "c", "d/e": "e"}.WithParents()}, saved(box))

	_, err = treesync.UndoRun(t.Context(), trashing(box), undo.Run)
	require.NoError(t, err)
	box.Require("dst", tree{"a": "second", "gone/in-the-way": "way", "b": "edited", "d/added": "added", "d/c": "c", "d/e": "e"})
	require.Equal(t, []tree{{"a": "first", "gone": "gone"}}, saved(box))
}

func TestUndoGoesBackRunByRunInItsOwnDestination(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "dst/first": "1", "other/theirs": "3"})
	mustSync(t, trashing(box))
	box.Write(tree{"dst/second": "2"})
	mustSync(t, trashing(box))
	other := trashing(box)
	other.Into = "other"
	mustSync(t, other)

	mustUndo(t, box)
	box.Require("dst", tree{"f": "f", "second": "2"})
	mustUndo(t, box)
	box.Require("dst", tree{"first": "1", "second": "2"})
	_, err := treesync.Undo(t.Context(), box.Path("trash"), box.Path("dst"))
	require.ErrorIs(t, err, treesync.ErrSourceMissing)
	require.Equal(t, []tree{{"f": "f"}, {"theirs": "3"}}, saved(box))
}

func TestARunThatTheTrashCannotTakeIsRefused(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "dst/film": ""})
	for _, nowhere := range []string{"src/f/trash", "src/f", "dst", "src"} {
		spec := trashing(box)
		spec.TrashDir = box.Path(nowhere)
		mustRefuse(t, box, spec, treesync.ErrInvalidSpec, "dst/film", "Spec.NoTrash", "Spec.BackupDir")
	}

	spec := trashing(box)
	spec.TrashDir, spec.DryRun = box.Path("src/f"), true
	listed := try(t, spec)
	require.ErrorIs(t, listed.err, treesync.ErrInvalidSpec)
	require.Equal(t, []string{"create f", "delete film"}, listed.changes, "a dry run still lists its changes")

	// Foreign files are never pruned early, so a trash that is full of them takes no more.
	box.Write(tree{"dst/film": "film"})
	full := storedFolder(box, "2026-01-01_00-00-00", "1", "1000000000000000")
	spec = trashing(box)
	spec.Force = true
	mustRefuse(t, box, spec, treesync.ErrLimit, "Spec.NoTrash", "Spec.BackupDir")
	box.Remove(full)
	box.Remove("trash")
	spec.NoTrash = true
	require.Zero(t, mustSync(t, spec).Trashed)
	require.Nil(t, box.Read("trash"))
}

func TestABackupTakesThePlaceOfTheTrash(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "dst/mine": "mine"})
	spec := trashing(box)
	spec.BackupDir = "backups"
	r := mustSync(t, spec)
	box.Require(box.Relative(r.Backup), tree{"mine": "mine"})
	require.Nil(t, box.Read("trash"))
}

func TestTheTrashIsNeitherCopiedNorSwept(t *testing.T) {
	for _, side := range []string{"src", "dst"} {
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src/state/f": "f", "dst/mine": "mine"})
		spec := recording(box)
		spec.TrashDir = box.Path(side + "/state/trash")
		require.Equal(t, 1, mustSync(t, spec).Trashed)
		require.Empty(t, mustSync(t, spec).changes, side)
		spec.NoTrash = true
		require.Empty(t, mustSync(t, spec).changes, side)

		_, err := treesync.Undo(t.Context(), spec.TrashDir, box.Path("dst"))
		require.NoError(t, err, side)
		require.FileExists(t, box.Path("dst/mine"))
		require.NoFileExists(t, box.Path("dst/state/f"))
	}
}

func TestADestinationInMemoryIsSavedOnDisk(t *testing.T) {
	memory, box := treetest.New(t, treetest.Memory), treetest.New(t, treetest.Native)
	memory.Write(tree{"src/f": "f", "dst/d/mine": "mine"})
	spec := memory.Spec()
	spec.TrashDir, spec.CacheDir = box.Path("trash"), box.Path("cache")
	mustSync(t, spec)
	memory.Write(tree{"src/f": "longer"})
	mustSync(t, spec)
	require.Equal(t, []tree{{"d/": "", "d/mine": "mine"}}, saved(box))
	require.True(t, strings.HasPrefix(treesync.ListTrash(spec.TrashDir)[0].Into, "afero:"), "no undo may take it for a path on disk")
}

func TestRunsShareOneTrashAtOnce(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	names := strings.Fields("a b c d e f")
	box.Write(tree{"src/f": "f"})
	var running sync.WaitGroup
	for _, name := range names {
		box.Write(tree{name + "/mine": name})
		spec := trashing(box)
		spec.Into = name
		running.Go(func() {
			_, err := treesync.Sync(context.Background(), spec)
			assert.NoError(t, err)
		})
	}
	running.Wait()
	for _, name := range names {
		_, err := treesync.Undo(t.Context(), box.Path("trash"), box.Path(name))
		require.NoError(t, err)
		box.Require(name, tree{"mine": name})
	}
}

func TestNamesOfOneFileAreAllSaved(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "dst/0": strings.Repeat("x", 1<<20)})
	for _, name := range strings.Fields("1 2 3 4 5 6 7") {
		require.NoError(t, os.Link(box.Path("dst/0"), box.Path("dst/"+name)))
	}
	mine := box.Read("dst")
	mustSync(t, trashing(box))
	require.Equal(t, []tree{mine}, saved(box))
}

// storedFolder is a run's folder as version 1 of the format has it. It must open in every later release.
func storedFolder(box *sandbox, name string, unixNano, bytes string) string {
	folder := "trash/" + name
	into := strings.ReplaceAll(box.Path("dst"), `\`, `\\`)
	box.Write(tree{
		folder + "/about.txt":    "treesync trash 1\ninto \"" + into + "\"\ntime " + unixNano + "\nfiles 1\nbytes " + bytes + "\n",
		folder + "/written.txt":  "created \"new dir\" target \"\" size 0 modified 0 changed 0 inode 0\ncreated \"torn",
		folder + "/files/d/mine": name,
	})
	return folder
}

func TestAStoredFolderIsUndone(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"dst/new dir/": "", "dst/torn/": ""})
	storedFolder(box, "2026-01-02_03-04-05", "1", "19")
	mustUndo(t, box)
	box.Require("dst", tree{"d/mine": "2026-01-02_03-04-05", "torn/": ""})
}

func TestPruningRemovesOnlyOldFoldersOfOurOwn(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "trash/2020-01-01_00-00-00/files/backup": "", "trash/notes": ""})
	expired, inUse := storedFolder(box, "2026-01-01_00-00-00", "1", "1"), storedFolder(box, "2026-01-02_00-00-00", "2", "1")
	renamed, recent := storedFolder(box, "keep this", "3", "1"), storedFolder(box, "2026-01-04_00-00-00", "4", "1")
	for _, path := range []string{expired, inUse, renamed, "trash/2020-01-01_00-00-00", "trash/notes"} {
		box.Touch(path, time.Now().AddDate(0, 0, -15))
	}
	box.Touch(recent, time.Now().AddDate(0, 0, -13))
	lock, err := disk.New().TryLock(box.Path(inUse))
	require.NoError(t, err)
	defer func() { require.NoError(t, lock.Close()) }()

	mustSync(t, trashing(box))
	require.NoDirExists(t, box.Path(expired))
	for _, stays := range []string{inUse, renamed, recent, "trash/2020-01-01_00-00-00"} {
		require.DirExists(t, box.Path(stays))
	}
	require.FileExists(t, box.Path("trash/notes"))
}
