package watch_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
)

func TestTheDestinationIsHeldWhileTheSourceIsGone(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"deleted": func(r *rig) { r.Remove("top/up/src") },
		"renamed": func(r *rig) { r.Rename("top/up/src", "top/up/old") },
		"ancestor renamed": func(r *rig) {
			needAncestorRenames(r.t)
			r.Rename("top", "old")
		},
	} {
		for _, from := range []string{"top/up/src", "top/up/src/f"} {
			t.Run(name+" "+from, func(t *testing.T) {
				r := newRig(t, tree{"top/up/src/f": "1"})
				r.spec.From[0].Path = from
				r.start()
				lose(r)
				r.requireHeld(treesync.ErrSourceMissing, tree{"f": "1"})
				r.Write(tree{"top/up/src/f": "2"})
				r.settle(tree{"f": "2"})
				r.Write(tree{"top/up/src/f": "3"})
				r.await(tree{"f": "3"})
				require.Len(t, r.errs.all(), 1)
			})
		}
	}
}

func TestASourceReplacedAtOnce(t *testing.T) {
	for name, replace := range map[string]func(*rig){
		"made anew": func(r *rig) {
			r.Remove("top/src")
			r.Write(tree{"top/src/f": "2"})
		},
		"swapped": func(r *rig) {
			r.Rename("top/src", "old")
			r.Rename("new/src", "top/src")
		},
		"ancestor swapped": func(r *rig) {
			needAncestorRenames(r.t)
			r.Rename("top", "old")
			r.Rename("new", "top")
		},
	} {
		for _, from := range []string{"top/src", "top/src/f"} {
			t.Run(name+" "+from, func(t *testing.T) {
				r := newRig(t, tree{"top/src/f": "1", "new/src/f": "2"})
				r.spec.From[0].Path = from
				r.start()
				replace(r)
				r.settle(tree{"f": "2"})
				r.Write(tree{"top/src/f": "3"})
				r.await(tree{"f": "3"})
			})
		}
	}
}

func TestACleanBuildGivesOneMessage(t *testing.T) {
	r := newRig(t, tree{"src/d/f": "1"})
	r.start()
	r.Remove("src/d")
	r.requireHeld(treesync.ErrNothingSelected, tree{"d/f": "1"})
	r.Remove("src")
	r.requireHeld(treesync.ErrNothingSelected, tree{"d/f": "1"})
	r.Write(tree{"src/g": "2"})
	r.await(tree{"g": "2"})
	require.Len(t, r.errs.all(), 1)
}

func TestASourceRemovedJustBeforeTheDeletions(t *testing.T) {
	r := newRig(t, tree{"src/f": "1", "dst/stale": ""})
	arrived, release := r.holdAt("rename", "dst/f")
	r.launch()
	arrived()
	r.Remove("src")
	release()
	r.until("the pass", func() bool { return r.fullPasses() > 0 })
	before := r.passes()
	r.until("a retry", func() bool { return r.passes() > before+1 })
	r.Require("dst", tree{"f": "1", "stale": ""})
	require.Len(t, r.errs.all(), 1)
}

func TestAClashHoldsTheDestination(t *testing.T) {
	r := newRig(t, tree{"src/f": "1", "src/g": "1", "more/h": "1"})
	r.spec.From = append(r.spec.From, treesync.Source{Path: "more"})
	r.start()
	held := tree{"f": "1", "g": "1", "h": "1"}
	r.Write(tree{"more/f": "clash"})
	r.requireHeld(treesync.ErrDuplicate, held)
	r.Write(tree{"src/g": "2"})
	r.requireHeld(treesync.ErrDuplicate, held)
	r.Remove("src/f")
	r.await(tree{"f": "clash", "g": "2", "h": "1"})
}

func TestAnOptionalSourceComesAndGoes(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.spec.From = append(r.spec.From, treesync.Source{Path: "gen/out", Into: "gen", Optional: true})
	r.start()
	r.Write(tree{"gen/out/g": "1"})
	r.settle(tree{"f": "1", "gen/g": "1"})
	r.Write(tree{"gen/out/g": "2"})
	r.settle(tree{"f": "1", "gen/g": "2"})
	r.Remove("gen")
	r.await(tree{"f": "1"})
	require.Empty(t, r.errs.all())
}

func TestARefusalOfTheFirstPassIsReturned(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig)
		reason error
	}{
		"missing source": {func(r *rig) { r.Remove("src") }, treesync.ErrSourceMissing},
		"empty source":   {func(r *rig) { r.Remove("src/f") }, treesync.ErrNothingSelected},
		"bad pattern":    {func(r *rig) { r.spec.Include = []string{"["} }, treesync.ErrInvalidSpec},
		"negative poll":  {func(r *rig) { r.options.Poll = -time.Second }, treesync.ErrInvalidSpec},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tree{"src/f": "", "dst/old": ""})
			c.change(r)
			err := r.refusal()
			require.ErrorAs(t, err, new(*treesync.RefusalError))
			require.ErrorIs(t, err, c.reason)
			require.Empty(t, r.results.all())
			r.Require("dst", tree{"old": ""})
		})
	}
}

func TestTheNextFullPassRepairsTheDestination(t *testing.T) {
	for name, damage := range map[string]func(*rig){
		"damaged": func(r *rig) {
			r.Remove("dst/d")
			r.Write(tree{"dst/d": "a file", "dst/f": "X", "dst/junk/j": ""})
		},
		"removed": func(r *rig) { r.Remove("dst") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tree{"src/d/f": "1", "src/f": "1"})
			r.start()
			damage(r)
			r.Write(tree{"src/new": ""})
			r.await(tree{"d/f": "1", "f": "1", "new": ""})
			require.Empty(t, r.errs.all())
		})
	}
}

func TestOutputInsideTheSourceFeedsNothingBack(t *testing.T) {
	for _, c := range []struct{ into, backups string }{{"src/dst", "src/old"}, {"src/build/dst", "src/var/old"}} {
		t.Run(c.into, func(t *testing.T) {
			r := newRig(t, tree{"src/d/f": "1", "new": "2"})
			r.spec.Into, r.spec.BackupDir = c.into, c.backups
			r.start()
			r.settle(tree{"d/f": "1"})
			r.Rename("new", "src/d/f")
			r.settle(tree{"d/f": "2"})
			require.Equal(t, []treesync.Change{
				{Op: treesync.OpCreate, Path: "d", Type: treesync.TypeDir},
				{Op: treesync.OpCreate, Path: "d/f", Type: treesync.TypeFile},
				{Op: treesync.OpUpdate, Path: "d/f", Type: treesync.TypeFile},
			}, r.changes.all())
			require.NotEmpty(t, r.Read(c.backups))
			require.False(t, slices.ContainsFunc(r.watches(), func(dir string) bool {
				return strings.HasPrefix(dir, c.into) || strings.HasPrefix(dir, c.backups)
			}), "%v", r.watches())
		})
	}
}

func TestIdleHoldsNoLockAndRunsNoPass(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.start()
	r.Write(tree{"src/f": "2"})
	r.settle(tree{"f": "2"})
	r.requireNoPass(func() {
		lock, err := disk.New().TryLock(r.Path("dst"))
		require.NoError(t, err)
		require.NoError(t, lock.Close())
	})
}

func TestASaveWaitsForAnotherRun(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.start()
	lock, err := disk.New().TryLock(r.Path("dst"))
	require.NoError(t, err)
	r.Write(tree{"src/f": "2"})
	r.until("the warning", func() bool { return len(r.warnings.all()) > 0 })
	require.Equal(t, treesync.WarnWaiting, r.warnings.all()[0].Kind)
	r.Require("dst", tree{"f": "1"})
	require.NoError(t, lock.Close())
	r.await(tree{"f": "2"})
	require.Empty(t, r.errs.all())
}
