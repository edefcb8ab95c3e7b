package treesync_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestADirectorySwappedForALinkLeadsNowhere(t *testing.T) {
	treetest.NeedLinks(t)
	swaps := map[string]struct{ dir, target string }{
		"wanted":             {"dst/live", "../elsewhere"},
		"stale":              {"dst/stale", "../elsewhere"},
		"to a preserved one": {"dst/stale", ".git"},
		"the destination":    {"dst", "elsewhere"},
	}
	for name, swap := range swaps {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
				box.Write(tree{
					"src/live/f": "new!", "dst/live/f": "old", "dst/live/x": "x", "dst/stale/x": "x", "dst/.git/x": "mine",
					"elsewhere/f": "mine", "elsewhere/x": "mine", "elsewhere/live/f": "mine", "elsewhere/stale/x": "mine",
				})
				before, spec := box.Fingerprint("elsewhere"), box.Spec()
				afterPlanning(box, &spec, func() {
					box.Rename(swap.dir, "moved")
					box.Write(tree{swap.dir: link + swap.target})
				})
				mustFail(t, spec)
				require.Equal(t, before, box.Fingerprint("elsewhere"))
				if swap.dir != "dst" {
					box.Require("dst/.git", tree{"x": "mine"})
				}
			})
		})
	}
}

func TestADirectorySwappedForAnotherKeepsItsFiles(t *testing.T) {
	for _, wanted := range []string{"src/f", "src/d/x"} {
		treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
			box.Write(tree{wanted: "new!", "dst/d/x": "x", "mine/x": "mine"})
			spec := box.Spec()
			afterPlanning(box, &spec, func() {
				box.Rename("dst/d", "moved")
				box.Rename("mine", "dst/d")
			})
			mustFail(t, spec, "dst/d", "replaced")
			box.Require("dst/d", tree{"x": "mine"})
		})
	}
}

func TestWhatAppearsInAStaleDirectorySurvives(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "f", "dst/stale/deep/x": "x"})
		spec := box.Spec()
		afterPlanning(box, &spec, func() { box.Write(tree{"dst/stale/deep/late": "late"}) })
		r := mustSync(t, spec)
		box.Require("dst", tree{"f": "f", "stale/deep/late": "late"})
		require.Equal(t, []string{"create f", "delete stale/deep/x"}, r.changes)
		requireWarning(t, r, treesync.WarnLeft, "appeared")
	})
}

func TestWhatAppearsInADirectoryInTheWaySurvives(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/x": "file", "dst/x/old": "old"})
		spec := box.Spec()
		afterPlanning(box, &spec, func() { box.Write(tree{"dst/x/late": "late"}) })
		mustFail(t, spec, "in the way")
		box.Require("dst", tree{"x/late": "late"})
	})
}

func TestAFileThatAppearsAtAWantedPathIsBackedUp(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "wanted", "dst/": ""})
		spec := box.Spec()
		spec.BackupDir = "backups"
		afterPlanning(box, &spec, func() { box.Write(tree{"dst/f": "late"}) })
		r := mustSync(t, spec)
		box.Require("dst", tree{"f": "wanted"})
		box.Require(strings.TrimPrefix(r.Backup, box.Root), tree{"f": "late"})
	})
}

func TestAVanishedFileIsSkipped(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "f", "src/gone": "g", "dst/stale": "s"})
		spec := box.Spec()
		afterPlanning(box, &spec, func() { box.Remove("src/gone") })
		requireWarning(t, mustSync(t, spec), treesync.WarnSkipped, "vanished")
		box.Require("dst", tree{"f": "f"})
	})
}

func TestAVanishedSourceDeletesNothing(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/new-name": "only copy", "dst/old-name": "only copy"})
		spec := box.Spec()
		afterPlanning(box, &spec, func() { box.Remove("src") })
		mustFail(t, spec, "does not exist")
		box.Require("dst", tree{"old-name": "only copy"})
	})
}

func TestAFileThatChangesWhileCopiedIsNeverTorn(t *testing.T) {
	for name, edits := range map[string]int64{"settles": 2, "never settles": 1000} {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
				box.Write(tree{"src/f": "edit", "dst/f": "old", "dst/stale": "s"})
				var writes atomic.Int64
				box.Intercept(func(op, _ string) error {
					if op == "write" && writes.Add(1) <= edits {
						box.Write(tree{"src/f": "edit" + strings.Repeat("!", int(writes.Load()))})
					}
					return nil
				})
				if edits == 2 {
					mustSync(t, box.Spec())
					box.Require("dst", tree{"f": "edit!!"})
					return
				}
				mustFail(t, box.Spec(), "kept changing")
				box.Require("dst", tree{"f": "old", "stale": "s"})
			})
		})
	}
}

func TestTwoRunsTakeTurns(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "f", "dst/": ""})
		other, err := disk.New().TryLock(box.Path("dst"))
		require.NoError(t, err)

		ctx, cancel := context.WithCancel(t.Context())
		spec := box.Spec()
		spec.OnWarning = func(treesync.Warning) { cancel() }
		_, err = treesync.Sync(ctx, spec)
		require.ErrorIs(t, err, context.Canceled, "a run that waits can be stopped")

		var warnings []treesync.WarningKind
		spec.OnWarning = func(warning treesync.Warning) {
			warnings = append(warnings, warning.Kind)
			box.Require("dst", tree{})
			require.NoError(t, other.Close())
		}
		_, err = treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
		require.Equal(t, []treesync.WarningKind{treesync.WarnWaiting}, warnings)
		box.Require("dst", tree{"f": "f"})
	})
}

func TestRunsThatRaceToCreateTheDestinationAllSucceed(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/a/f": "f", "src/b/g": "g"})
		var created atomic.Int64
		var runs sync.WaitGroup
		for range 6 {
			runs.Go(func() {
				result, err := treesync.Sync(t.Context(), box.Spec())
				assert.NoError(t, err)
				created.Add(int64(result.Created))
			})
		}
		runs.Wait()
		box.Require("dst", box.Read("src"))
		require.EqualValues(t, 4, created.Load())
	})
}
