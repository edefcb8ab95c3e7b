package apply

import (
	"errors"

	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

var errGrown = errors.New("what is in the way has changed during the run, and could not be deleted")

// swap is a replacement that is complete under a temporary name, and waits for
// an entry of the other kind to be deleted.
type swap struct {
	dir   *plan.Dir
	node  *plan.Node
	built string
	// file is nil for a directory.
	file *installation
}

func (a *applier) swapLater(s swap) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.swaps = append(a.swaps, s)
}

func (a *applier) swapAll(w *work.Worker) {
	w.Each(len(a.swaps), func(w *work.Worker, i int) { a.swap(w, a.swaps[i]) })
}

func (a *applier) swap(w *work.Worker, s swap) {
	if err := verify(w, s.dir); err != nil {
		a.fail(w, "replace", s.dir, s.node.Name, err)
		return
	}
	if !a.clearWay(w, s) {
		return
	}
	t := &target{Dir: s.dir}
	if err := a.rename(w, t, s.node, s.built); err != nil {
		a.fail(w, "write", s.dir, s.node.Name, err)
		return
	}
	a.done(s.node)
	if s.file != nil {
		a.inspect(w, t, s.file)
	}
	a.flush(w, s.dir)
}

// clearWay deletes the entry of the other kind, and reports whether it could.
func (a *applier) clearWay(w *work.Worker, s swap) bool {
	for _, op := range [...]plan.Op{plan.Sweep, plan.Delete} {
		isGone := a.remove(w, s.dir, s.node.Blocker(), op)
		if isGone {
			continue
		}
		// A failure has been reported where it arose.
		if w.Err() == nil && !a.Log.Failed() {
			a.fail(w, "replace", s.dir, s.node.Name, errGrown)
		}
		return false
	}
	return true
}

func (a *applier) discardSwaps(w *work.Worker) {
	for _, s := range a.swaps {
		if !s.node.Done {
			a.discard(w, s.dir, s.node, s.built)
		}
	}
}
