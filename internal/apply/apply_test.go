package apply_test

import (
	"context"
	"path"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/spec"
	"github.com/treesync/treesync/test/treetest"
	"github.com/treesync/treesync/test/treetest/plantest"
)

type tree = treetest.Tree

// planned returns a plan, and the options with which to apply it.
func planned(t *testing.T, box *treetest.Sandbox) (*plan.Plan, apply.Options) {
	p, log := plantest.Make(t, box, plantest.Options())
	require.False(t, log.Failed())
	return p, apply.Options{Spec: &spec.Spec{}, Workers: 1, Log: log, Record: plantest.NoRecord(), Progress: &plan.Progress{}}
}

func each(t *testing.T, files tree, test func(*testing.T, *treetest.Sandbox)) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *treetest.Sandbox) {
		box.Write(files)
		test(t, box)
	})
}

func TestEveryStepIsMarkedDone(t *testing.T) {
	files := tree{"src/d/new": "new", "src/f": "longer", "src/x": "x", "dst/f": "old", "dst/x/g": "", "dst/stale/s": ""}
	each(t, files, func(t *testing.T, box *treetest.Sandbox) {
		p, options := planned(t, box)
		outcomes := apply.Run(t.Context(), p, options)
		require.Equal(t, plantest.Steps(p), plantest.Done(p, outcomes))
		require.EqualValues(t, len(plantest.Steps(p)), options.Progress.Entries.Load())
		require.EqualValues(t, len("new"+"longer"+"x"), options.Progress.Bytes.Load())
		box.Require("dst", box.Read("src"))
	})
}

func TestDeletionsComeLastUnlessAskedFirst(t *testing.T) {
	for deleteFirst, want := range map[bool]tree{false: {"new": "", "stale": ""}, true: {"stale": ""}} {
		each(t, tree{"src/new": "", "dst/stale": ""}, func(t *testing.T, box *treetest.Sandbox) {
			p, options := planned(t, box)
			var seen tree
			options.DeleteFirst = deleteFirst
			options.BeforeDeleting = func() { seen = box.Read("dst") }
			apply.Run(t.Context(), p, options)
			require.Equal(t, want, seen)
			box.Require("dst", tree{"new": ""})
		})
	}
}

func TestAFailedCopyStopsDeletionsAndSwaps(t *testing.T) {
	files := tree{"src/bad": "b", "src/good": "g", "src/x/f": "f", "dst/x": "file", "dst/stale": ""}
	each(t, files, func(t *testing.T, box *treetest.Sandbox) {
		box.Intercept(func(op, at string) error {
			if op == "read" && path.Base(at) == "bad" {
				return syscall.EIO
			}
			return nil
		})
		p, options := planned(t, box)
		outcomes := apply.Run(t.Context(), p, options)
		require.Len(t, options.Log.Failures(), 1)
		require.Equal(t, []string{"create good"}, plantest.Done(p, outcomes))
		box.Require("dst", tree{"good": "g", "x": "file", "stale": ""})
	})
}

func TestStoppingBeforeTheDeletionsLeavesNoLitter(t *testing.T) {
	each(t, tree{"src/x/f": "f", "dst/x": "file", "dst/stale": ""}, func(t *testing.T, box *treetest.Sandbox) {
		ctx, cancel := context.WithCancel(t.Context())
		p, options := planned(t, box)
		options.BeforeDeleting = cancel
		outcomes := apply.Run(ctx, p, options)
		require.Empty(t, plantest.Done(p, outcomes))
		box.Require("dst", tree{"x": "file", "stale": ""})
	})
}

func TestWhatAppearsAfterThePlanIsOverwrittenUnlessThatIsExact(t *testing.T) {
	for exact, want := range map[bool]string{false: "ours", true: "theirs"} {
		each(t, tree{"src/f": "ours", "dst/": ""}, func(t *testing.T, box *treetest.Sandbox) {
			p, options := planned(t, box)
			box.Write(tree{"dst/f": "theirs"})
			options.Exact = exact
			apply.Run(t.Context(), p, options)
			require.Equal(t, exact, options.Log.Failed())
			box.Require("dst", tree{"f": want})
		})
	}
}

func TestOnlyPlannedEntriesAreDeleted(t *testing.T) {
	each(t, tree{"src/f": "", "dst/stale/old": ""}, func(t *testing.T, box *treetest.Sandbox) {
		p, options := planned(t, box)
		box.Write(tree{"dst/stale/late": "", "dst/late": ""})
		apply.Run(t.Context(), p, options)
		box.Require("dst", tree{"f": "", "stale/late": "", "late": ""})
		warnings := options.Log.TakeWarnings()
		require.Len(t, warnings, 1)
		require.Equal(t, report.Left, warnings[0].Kind)
	})
}

func TestAFileIsWrittenUnderATemporaryName(t *testing.T) {
	each(t, tree{"src/f": "new!", "src/d/g": "g", "dst/f": "old"}, func(t *testing.T, box *treetest.Sandbox) {
		writes := 0
		box.Intercept(func(op, at string) error {
			if op == "write" {
				writes++
				require.Contains(t, at, fsys.TempPrefix)
			}
			return nil
		})
		p, options := planned(t, box)
		apply.Run(t.Context(), p, options)
		require.Equal(t, 2, writes)
	})
}

func TestThePlanIsLeftAsItIs(t *testing.T) {
	files := tree{"src/d/e/new": "new", "src/f": "longer", "src/x": "x", "dst/f": "old", "dst/x/g": "", "dst/stale/s": ""}
	each(t, files, func(t *testing.T, box *treetest.Sandbox) {
		p, options := planned(t, box)
		snapshot := func() (nodes []plan.Node, dirs []plan.Dir, refs []fsys.DirRef) {
			for dir, node := range p.All() {
				nodes, dirs, refs = append(nodes, *node), append(dirs, *dir), append(refs, *dir.Ref)
			}
			return nodes, dirs, refs
		}
		nodes, dirs, refs := snapshot()
		apply.Run(t.Context(), p, options)
		nodesAfter, dirsAfter, refsAfter := snapshot()
		require.Equal(t, nodes, nodesAfter)
		require.Equal(t, dirs, dirsAfter)
		require.Equal(t, refs, refsAfter)
	})
}

func TestNewEntriesComeFirstAndThenUpdates(t *testing.T) {
	files := tree{"src/a.html": "new", "src/z/new.js": "js", "dst/a.html": "older", "dst/0.js": "", "dst/z/": ""}
	each(t, files, func(t *testing.T, box *treetest.Sandbox) {
		var order []string
		box.Intercept(func(op, at string) error {
			if op == "rename" || op == "replace" || op == "remove" {
				order = append(order, path.Base(at))
			}
			return nil
		})
		p, options := planned(t, box)
		apply.Run(t.Context(), p, options)
		require.Equal(t, []string{"new.js", "a.html", "0.js"}, order)
	})
}
