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

// place does so now, or as soon as that is safe.
func (a *applier) place(w *work.Worker, d *draft) {
	switch {
	case d.name == d.node.Name: // It lies in a directory that is hidden itself.
		a.markPlaced(w, d)
	case d.node.Blocker() != nil: // What is in the way is deleted only once every copy has succeeded.
		a.mu.Lock()
		defer a.mu.Unlock()
		a.swaps = append(a.swaps, d)
	case a.burst != nil:
		a.burst.hold(d)
	case a.batch.covers(d.into.dir):
		a.placeBatch(w, a.batch.add(d))
	default:
		a.renameIntoPlace(w, d)
	}
}

func (a *applier) renameIntoPlace(w *work.Worker, d *draft) {
	rename := a.overwrite
	if d.node.Op == plan.Create {
		rename = a.takeFreeName
	}
	if err := rename(w, d); err != nil {
		a.fail(w, opWrite, d.into.dir, d.node.Name, err)
		a.discard(w, d)
		return
	}
	a.markPlaced(w, d)
}

func (a *applier) takeFreeName(w *work.Worker, d *draft) error {
	t, node := d.into, d.node
	dir, err := a.openToChange(w, t)
	if err != nil {
		return err
	}
	err = dir.Rename(d.name, node.Name)
	if err == nil {
		a.burst.onFailure(func(w *work.Worker) error { return a.hideAgain(w, d) })
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := t.checkSpelling(dir, node.Name); err != nil {
		return err
	}
	if a.Exact {
		return report.ErrPlanOutdated
	}
	if node.Dir != nil {
		return err
	}
	// A file that has appeared since the plan is overwritten, as it would have been before.
	return a.overwrite(w, d)
}

// overwrite saves what has the name, and renames the draft over it. Accepted race: what
// someone puts there between the two steps is lost.
func (a *applier) overwrite(w *work.Worker, d *draft) error {
	t, node := d.into, d.node
	old, err := a.lookAtOld(w, t, node)
	if err != nil {
		return err
	}
	holdsSameBytes := a.opOf(node) == plan.Metadata && !node.Detail.Assumed
	if !holdsSameBytes {
		if err := a.save(w, old); err != nil {
			return err
		}
	}
	if err := a.replace(w, d, old); err != nil {
		a.unsave(w, old)
		return err
	}
	if d.old.Type == fsys.Missing {
		d.old = old.Info
	}
	a.noteGone(w, old)
	return nil
}

func (a *applier) replace(w *work.Worker, d *draft, old *oldEntry) error {
	if a.burst != nil {
		return a.replaceReversibly(w, d, old)
	}
	dir, err := a.openToChange(w, d.into)
	if err != nil {
		return err
	}
	return dir.Replace(d.name, d.node.Name)
}

// opOf returns what is really being done for a node.
func (a *applier) opOf(node *plan.Node) plan.Op {
	if a.outcomes.has(node, rewritten) {
		return plan.Update
	}
	return node.Op
}

var errGrown = errors.New("what is in the way has changed during the run, and could not be deleted")

// swap deletes what is in a draft's way, and gives the draft its name.
func (a *applier) swap(w *work.Worker, d *draft) {
	t := d.into
	if err := verify(w, t.dir); err != nil {
		a.fail(w, "replace", t.dir, d.node.Name, err)
		return
	}
	blocker := d.node.Blocker()
	isGone := a.remove(w, t, blocker, plan.Sweep) && a.remove(w, t, blocker, plan.Delete)
	if isGone {
		a.renameIntoPlace(w, d)
		a.flushDir(w, t)
	} else if a.mayDelete(w.Context()) { // Otherwise the cause has been reported.
		a.fail(w, "replace", t.dir, d.node.Name, errGrown)
	}
}

func (a *applier) discardUnplaced(w *work.Worker, drafts []*draft) {
	for _, d := range drafts {
		if !a.outcomes.has(d.node, done) {
			a.discard(w, d)
		}
	}
}

// discard removes a draft that is still under its temporary name.
func (a *applier) discard(w *work.Worker, d *draft) { a.discardAt(w, d.into, d.node, d.name) }

func (a *applier) discardAt(w *work.Worker, t *target, node *plan.Node, name string) {
	if node.Dir != nil {
		below := t.below(node, name)
		for i := range node.Dir.Nodes {
			if inner := &node.Dir.Nodes[i]; a.outcomes.has(inner, done) {
				a.discardAt(w, below, inner, inner.Name)
			}
		}
	}
	a.removeTemp(w, t, name, node.Type)
	if from := node.Move(); from != nil && a.outcomes.has(node, linked) {
		a.reclaim(w, from.Dir, from.Node.Name, &node.Detail.Dest)
	}
	a.outcomes.reset(node)
}

// removeTemp removes something of our own. If it cannot, the next run will.
func (a *applier) removeTemp(w *work.Worker, t *target, name string, entryType fsys.Type) {
	_ = a.unlinkIn(w, t, name, entryType)
}
