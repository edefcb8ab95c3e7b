package watch

import (
	"sync"

	"github.com/treesync/treesync/internal/engine"
)

// execQueue runs Spec.Exec for Watch: beside the passes, never twice at once,
// and once more if changes were made meanwhile.
type execQueue struct {
	run     func()
	running sync.WaitGroup

	mu sync.Mutex
	// dirty: something has changed since the command last started.
	// due: and a full pass has succeeded since.
	dirty, due, busy bool
}

func (q *execQueue) note(result engine.Result) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dirty = q.dirty || result.Changed
}

// settle is told how each full pass ended.
func (q *execQueue) settle(succeeded bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.due = succeeded && q.dirty; q.due && !q.busy {
		q.busy = true
		q.running.Go(func() {
			for q.next() {
				q.run()
			}
		})
	}
}

func (q *execQueue) next() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy = q.due; q.due {
		q.dirty, q.due = false, false
	}
	return q.busy
}

func (q *execQueue) wait() { q.running.Wait() }
