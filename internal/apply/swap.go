package apply

import (
	"errors"

	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// swap is a replacement that is complete under a temporary name, and waits for
// an entry of the other kind to be deleted.
type swap struct {
	dir   *plan.Dir
	node  *plan.Node
	built string
}

func (a *applier) swapLater(s swap) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.swaps = append(a.swaps, s)
}

func (a *applier) swapAll(w *work.Worker) {
	w.Each(len(a.swaps), func(w *work.Worker, i int) {
		s := a.swaps[i]
		if err := verify(w, s.dir); err != nil {
			a.fail(w, "replace", s.dir, s.node.Name, err)
			return
		}
		isGone := a.remove(w, s.dir, s.node.Blocker(), plan.Sweep)
		if isGone {
			isGone = a.remove(w, s.dir, s.node.Blocker(), plan.Delete)
		}
		if !isGone {
			if w.Err() == nil && a.Watch == nil {
				a.fail(w, "replace", s.dir, s.node.Name, errors.New("what is in the way could not be deleted"))
			}
			return
		}
		if err := a.rename(w, &target{Dir: s.dir}, s.node, s.built); err != nil {
			a.fail(w, "write", s.dir, s.node.Name, err)
			return
		}
		a.done(s.node)
		a.flush(w, s.dir)
	})
}

func (a *applier) discardSwaps(w *work.Worker) {
	for _, s := range a.swaps {
		if !s.node.Done {
			a.discard(w, s.dir, s.node, s.built)
		}
	}
}
