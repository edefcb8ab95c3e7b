package treesync_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func mustPrepare(t *testing.T, spec treesync.Spec) *treesync.Plan {
	plan, err := treesync.Prepare(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, plan.Close()) })
	return plan
}

func TestAPlanWritesNothingAndThenDoesWhatItListed(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/new": "new", "src/f": "longer", "src/x/g": "g", "dst/f": "old", "dst/x": "", "dst/stale/s": ""})
		before := box.Fingerprint("")
		spec := box.Spec()
		var made []treesync.Change
		spec.OnChange = func(change treesync.Change) { made = append(made, change) }
		plan := mustPrepare(t, spec)
		listed, counted := slices.Collect(plan.Changes()), plan.Result()
		require.Len(t, listed, 7)
		require.Equal(t, before, box.Fingerprint(""))

		result, err := plan.Apply(t.Context())
		require.NoError(t, err)
		require.Equal(t, listed, made)
		counted.DryRun = false
		require.Equal(t, counted, result)
		box.Require("dst", box.Read("src"))

		_, err = plan.Apply(t.Context())
		require.ErrorContains(t, err, "applied or closed")
	})
}

func TestAPlanTouchesNothingThatItDidNotList(t *testing.T) {
	for name, c := range map[string]struct {
		before, meanwhile tree
		isOutdated        bool
	}{
		"a new stale file":            {tree{"dst/": ""}, tree{"dst/late": "mine"}, false},
		"one in a stale directory":    {tree{"dst/stale/": ""}, tree{"dst/stale/late": "mine"}, false},
		"one at a path to create":     {tree{"dst/": ""}, tree{"dst/d/f": "mine"}, true},
		"a file for a new directory":  {tree{"dst/": ""}, tree{"dst/d": "mine"}, true},
		"the destination itself":      {tree{}, tree{"dst/late": "mine"}, true},
		"an edit of an equal file":    {tree{"dst/d/f": "f"}, tree{"dst/d/f": "mine"}, true},
		"one in a directory to leave": {tree{"dst/d/f/old": ""}, tree{"dst/d/f/late": "mine"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
				box.Write(tree{"src/d/f": "f"})
				box.Touch("src/d/f", someDate)
				box.Write(c.before)
				plan := mustPrepare(t, box.Spec())
				box.Write(c.meanwhile)
				_, err := plan.Apply(t.Context())
				if c.isOutdated {
					require.ErrorIs(t, err, treesync.ErrPlanOutdated)
				} else {
					require.NoError(t, err)
				}
				require.Subset(t, box.Read(""), c.meanwhile)
			})
		})
	}
}

func TestAPlanHoldsTheLockUntilItIsClosed(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "dst/": ""})
	plan := mustPrepare(t, box.Spec())
	second, waited := box.Spec(), false
	second.OnWarning = func(warning treesync.Warning) {
		waited = warning.Kind == treesync.WarnWaiting
		require.NoError(t, plan.Close())
	}
	result, err := treesync.Sync(t.Context(), second)
	require.NoError(t, err)
	require.True(t, waited)
	require.Equal(t, 1, result.Created)
}

func TestAPlanOutlivesTheContextThatMadeIt(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f"})
	ctx, cancel := context.WithCancel(t.Context())
	plan, err := treesync.Prepare(ctx, box.Spec())
	require.NoError(t, err)
	cancel()
	_, err = plan.Apply(t.Context())
	require.NoError(t, err)
	box.Require("dst", tree{"f": "f"})
}

func TestAPlanWhoseSourceHasGoneDeletesNothing(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f", "dst/f": "f", "dst/stale": ""})
	plan := mustPrepare(t, box.Spec())
	box.Remove("src")
	_, err := plan.Apply(t.Context())
	require.Error(t, err)
	box.Require("dst", tree{"f": "f", "stale": ""})
}

func TestAPlanIsADryRunOnlyIfItsSpecIs(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{"src/a": "a"})
	for _, isDryRun := range []bool{false, true} {
		spec := box.Spec()
		spec.DryRun = isDryRun
		plan, err := treesync.Prepare(t.Context(), spec)
		require.NoError(t, err)
		assert.Equal(t, isDryRun, plan.Result().DryRun)
		require.NoError(t, plan.Close())
	}
}

func TestASingleSyncStartsNoServer(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{"src/a": "a"})
	spec := box.Spec()
	spec.Exec.Line, spec.Restart = "exit 7", true
	var kinds []treesync.WarningKind
	spec.OnWarning = func(w treesync.Warning) { kinds = append(kinds, w.Kind) }
	_, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	assert.Equal(t, []treesync.WarningKind{treesync.WarnNote}, kinds)
}
