package treesync_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

var film = strings.Repeat("film", 20<<10)

// mirrored returns a sandbox whose files the record knows.
func mirrored(t *testing.T, files tree) *sandbox {
	box := treetest.New(t, treetest.Native)
	box.Write(files)
	box.Age("src")
	mustSync(t, trashing(box))
	return box
}

func TestARenamedFolderIsNeitherReadNorCopied(t *testing.T) {
	for name, adjust := range map[string]func(*treesync.Spec){
		"as usual":       func(*treesync.Spec) {},
		"deleting first": func(spec *treesync.Spec) { spec.DeleteFirst = true },
		"all or nothing": func(spec *treesync.Spec) { spec.AllOrNothing = true },
		"with no trash":  func(spec *treesync.Spec) { spec.NoTrash = true },
	} {
		t.Run(name, func(t *testing.T) {
			files := tree{}
			for n := range 12 {
				files[fmt.Sprintf("src/old/%d/index.js", n)] = fmt.Sprintf("%02d", n)
			}
			box := mirrored(t, files)
			before, inode := box.Read("dst"), box.Info("dst/old/3/index.js").ID
			box.Rename("src/old", "src/new")
			clean := trashing(box)
			box.Intercept(func(op, path string) error {
				require.False(t, op == "read" && !strings.HasPrefix(path, "cache"), "%s was read", path)
				return nil
			})
			spec := trashing(box)
			adjust(&spec)
			r := mustSync(t, spec)
			require.Equal(t, []int{12, 25, 25, 0}, []int{r.Moved, r.Created, r.Deleted, int(r.Bytes)})
			box.Require("dst", box.Read("src"))
			require.Equal(t, inode, box.Info("dst/new/3/index.js").ID)
			require.False(t, box.Info("dst/new/3/index.js").Shared)
			require.Empty(t, saved(box))
			require.Empty(t, mustSync(t, spec).changes, "and they are known at their new paths")

			if !spec.NoTrash {
				undo, err := treesync.UndoSpec(t.Context(), clean)
				require.NoError(t, err)
				require.Equal(t, []int{12, 0}, []int{undo.Moved, undo.Trashed})
				box.Require("dst", before)
			}
		})
	}
}

func TestAFileMovesOnlyIfItIsAnOwnCopyWithTheRightBytesAndMode(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(*sandbox)
		moved   int
	}{
		"renamed":         {func(*sandbox) {}, 1},
		"with a new time": {func(box *sandbox) { box.Touch("src/b", someDate) }, 1},
		"edited, keeping size and time": {func(box *sandbox) {
			was := box.Info("src/b").Modified
			box.Write(tree{"src/b": film[:70_000] + "X" + film[70_001:]})
			box.Touch("src/b", was)
		}, 0},
		"with a new mode":    {func(box *sandbox) { box.Chmod("src/b", 0o400) }, 0},
		"the copy is edited": {func(box *sandbox) { box.Write(tree{"dst/a": film}) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			box := mirrored(t, tree{"src/a": film})
			box.Rename("src/a", "src/b")
			c.disturb(box)
			was := box.Info("dst/a").Modified
			spec := trashing(box)
			spec.DryRun = true
			require.Equal(t, c.moved, mustSync(t, spec).Moved)
			require.Equal(t, c.moved, mustSync(t, trashing(box)).Moved)
			box.Require("dst", box.Read("src"))
			require.Empty(t, mustSync(t, spec).changes)
			mustUndo(t, box)
			box.Require("dst", tree{"a": film})
			require.Equal(t, was, box.Info("dst/a").Modified)
		})
	}
}

func TestALargeFileIsComparedToItsLastByte(t *testing.T) {
	large := strings.Repeat("x", 64<<20)
	box := mirrored(t, tree{"src/a": large + "1"})
	box.Rename("src/a", "src/b")
	require.Equal(t, 1, mustSync(t, trashing(box)).Moved)
	box.Remove("src/b")
	box.Write(tree{"src/c": large + "2"})
	require.Zero(t, mustSync(t, trashing(box)).Moved)
}

func TestAMovedFileKeepsItsOldNameUntilTheDeletions(t *testing.T) {
	box := mirrored(t, tree{"src/old/f": "f", "src/page": "1"})
	box.Rename("src/old", "src/new")
	box.Write(tree{"src/page": "22"})
	clean := trashing(box)
	box.Intercept(func(op, path string) error {
		if op == "read" && path == "src/page" {
			return syscall.EIO
		}
		return nil
	})
	mustFail(t, trashing(box), "page")
	box.Require("dst", tree{"old/f": "f", "new/f": "f", "page": "1"})
	require.Zero(t, mustSync(t, clean).Trashed)
	box.Require("dst", box.Read("src"))
}

func TestWithoutLinksAMoveIsACopy(t *testing.T) {
	box := mirrored(t, tree{"src/old/f": "f"})
	box.Rename("src/old", "src/new")
	box.Intercept(func(op, _ string) error {
		if op == "link" {
			return syscall.EPERM
		}
		return nil
	})
	require.Zero(t, mustSync(t, trashing(box)).Moved)
	box.Require("dst", tree{"new/f": "f"})
	require.Equal(t, []tree{{"old/": "", "old/f": "f"}}, saved(box))
}

func TestAMovedFileComesBackAlthoughItsModeHasChanged(t *testing.T) {
	treetest.NeedModes(t)
	box := mirrored(t, tree{"src/old/f": "f"})
	box.Rename("src/old", "src/new")
	require.Equal(t, 1, mustSync(t, trashing(box)).Moved)
	box.Chmod("dst/new/f", 0o600)
	mustUndo(t, box)
	box.Require("dst", tree{"old/f": "f", "new/f": "f"})
	box.RequireMode("dst/old/f", 0o600)
}
