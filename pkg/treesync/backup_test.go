package treesync_test

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

func TestBackupHoldsWhatWasDeletedOrOverwritten(t *testing.T) {
	for _, dir := range []string{"backups", "dst/stale/backups", "src/deep/backups"} {
		t.Run(dir, func(t *testing.T) {
			treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
				box.Write(tree{
					"src/d/edited": "new!", "src/same": "same", "src/kind": "file",
					"dst/d/edited": "old", "dst/same": "same", "dst/kind/x": "x", "dst/stale/y": "y", "dst/empty/": "",
				})
				box.Chmod("dst/stale/y", 0o600)
				box.Touch("dst/stale/y", someDate)
				spec := box.Spec()
				spec.BackupDir = dir
				first := box.Relative(mustSync(t, spec).Backup)
				saved := tree{"d/edited": "old", "kind/x": "x", "stale/y": "y", "empty/": ""}
				box.Require(first, saved)
				box.RequireMode(first+"/stale/y", 0o600)
				require.True(t, someDate.Equal(box.Info(first+"/stale/y").Modified))

				again := mustSync(t, spec)
				require.Empty(t, again.changes, "the backups are neither synced nor swept")
				require.Empty(t, again.Backup)

				box.Remove("src/same")
				box.Require(strings.TrimPrefix(mustSync(t, spec).Backup, box.Root), tree{"same": "same"})
				box.Require(first, saved)
			})
		})
	}
}

func TestWhatCannotBeSavedIsNotRemoved(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "new!", "dst/f": "old", "dst/stale": "s"})
		box.Intercept(func(op, path string) error {
			if op == "link" || op == "write" && strings.HasPrefix(path, "backups/") {
				return syscall.ENOSPC
			}
			return nil
		})
		spec := box.Spec()
		spec.BackupDir = "backups"
		for _, spec.DeleteFirst = range []bool{false, true} {
			mustFail(t, spec, "could not be backed up")
			box.Require("dst", tree{"f": "old", "stale": "s"})
		}
	})
}

func TestBackupsInADirectoryThatTheSameRunCreates(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "new!", "src/var/f": "f", "dst/a": "old"})
	spec := box.Spec()
	spec.BackupDir, spec.Jobs = "dst/var/backups", 1
	box.Require(strings.TrimPrefix(mustSync(t, spec).Backup, box.Root), tree{"a": "old"})
	require.Equal(t, "f", box.Read("dst")["var/f"])
}

func TestABackupOfAHiddenDestinationIsPrivate(t *testing.T) {
	treetest.NeedModes(t)
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "f", "home/dst/secret": "s"})
		box.Chmod("home", 0o700)
		for backupDir, want := range map[string]fs.FileMode{"backups": 0o700, "home/backups": 0o755} {
			box.Write(tree{"home/dst/secret": "s"})
			spec := box.Spec()
			spec.Into, spec.BackupDir = "home/dst", backupDir
			folder := strings.TrimPrefix(mustSync(t, spec).Backup, box.Root)
			box.RequireMode(folder, want)
		}
	})
}

func TestAHardLinkedFileEditedAfterItWasComparedIsSaved(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "same", "dst/f": "same"})
		box.Touch("src/f", someDate)
		require.NoError(t, os.Link(box.Path("dst/f"), box.Path("other")))
		spec := box.Spec()
		spec.BackupDir = "backups"
		afterPlanning(box, &spec, func() { box.Write(tree{"dst/f": "my edit"}) })
		r := mustSync(t, spec)
		require.Equal(t, []string{"update f"}, r.changes)
		box.Require(strings.TrimPrefix(r.Backup, box.Root), tree{"f": "my edit"})
	})
}
