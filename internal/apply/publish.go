package apply

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// publish gives what was built under a name its final one. If something of the
// other kind is in the way, that waits until every copy has succeeded.
func (a *applier) publish(w *work.Worker, t *target, node *plan.Node, built string) {
	if node.Blocker() != nil {
		a.swapLater(swap{dir: t.Dir, node: node, built: built})
		return
	}
	if built != node.Name {
		if err := a.rename(w, t, node, built); err != nil {
			a.fail(w, "write", t.Dir, node.Name, err)
			a.discard(w, t.Dir, node, built)
			return
		}
	}
	a.done(node)
}

func (a *applier) rename(w *work.Worker, t *target, node *plan.Node, built string) error {
	if node.Op != plan.Create {
		return a.overwrite(w, t, node, built)
	}
	dir, err := a.open(w, t.Dir)
	if err != nil {
		return err
	}
	err = dir.Rename(built, node.Name)
	if err == nil && node.Dir != nil {
		node.Dir.Ref.Alias = ""
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := t.confirm(dir, node.Name); err != nil {
		return err
	}
	if a.Exact {
		return report.ErrPlanOutdated
	}
	if node.Dir != nil {
		return err
	}
	// A file that has appeared since the plan is overwritten, as it would have been before.
	return a.overwrite(w, t, node, built)
}

func (a *applier) overwrite(w *work.Worker, t *target, node *plan.Node, built string) error {
	holdsSameBytes := node.Op == plan.Metadata && !node.Old.Assumed
	if !holdsSameBytes {
		if err := a.save(w, t.Dir, node); err != nil {
			return err
		}
	}
	dir, err := a.open(w, t.Dir)
	if err != nil {
		return err
	}
	return dir.Replace(built, node.Name)
}

// discard removes what was built for a node and will not be used.
func (a *applier) discard(w *work.Worker, parent *plan.Dir, node *plan.Node, built string) {
	if node.Dir != nil {
		for i := range node.Dir.Nodes {
			if inner := &node.Dir.Nodes[i]; inner.Done {
				a.discard(w, node.Dir, inner, inner.Name)
			}
		}
	}
	node.Done = false
	a.removeTemp(w, parent, built, node.Type)
}

// removeTemp removes something of our own. If it cannot, the next run will.
func (a *applier) removeTemp(w *work.Worker, parent *plan.Dir, name string, entryType fsys.Type) {
	if dir, err := a.open(w, parent); err == nil {
		_ = unlink(dir, name, entryType)
	}
}
