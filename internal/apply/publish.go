package apply

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file gives what was built under a temporary name its own.

// publish does so now, or as soon as that is safe.
func (a *applier) publish(w *work.Worker, in *installation) {
	switch {
	case in.node.Blocker() != nil: // What is in the way is deleted only once every copy has succeeded.
		a.mu.Lock()
		defer a.mu.Unlock()
		a.swaps = append(a.swaps, *in)
	case in.name != in.node.Name && a.batch.covers(in.into.Dir):
		a.revealBatch(w, a.batch.add(in))
	default:
		a.reveal(w, in)
	}
}

func (a *applier) reveal(w *work.Worker, in *installation) {
	if in.name != in.node.Name {
		if err := a.rename(w, in.into, in.node, in.name); err != nil {
			a.fail(w, "write", in.into.Dir, in.node.Name, err)
			a.discard(w, in.into.Dir, in.node, in.name)
			return
		}
	}
	a.done(in.node)
	if in.node.Dir == nil {
		a.inspect(w, in)
	}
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

var errGrown = errors.New("what is in the way has changed during the run, and could not be deleted")

func (a *applier) swap(w *work.Worker, in *installation) {
	dir := in.into.Dir
	if err := verify(w, dir); err != nil {
		a.fail(w, "replace", dir, in.node.Name, err)
		return
	}
	blocker := in.node.Blocker()
	isGone := a.remove(w, dir, blocker, plan.Sweep) && a.remove(w, dir, blocker, plan.Delete)
	if isGone {
		a.reveal(w, in)
		a.flush(w, dir)
	} else if a.mayDelete(w.Context()) { // Otherwise the cause has been reported.
		a.fail(w, "replace", dir, in.node.Name, errGrown)
	}
}

func (a *applier) swapAll(w *work.Worker) {
	w.Each(len(a.swaps), func(w *work.Worker, i int) { a.swap(w, &a.swaps[i]) })
}

func (a *applier) discardUnfinished(w *work.Worker, all []installation) {
	for _, in := range all {
		if !in.node.Done {
			a.discard(w, in.into.Dir, in.node, in.name)
		}
	}
}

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
