package treesync

import (
	"context"
	"fmt"
	"sync"

	"github.com/treesync/treesync/internal/shell"
)

// ExecError says that the sync succeeded, and Spec.Exec then failed.
type ExecError struct {
	Line string
	// Err is an [*os/exec.ExitError] if the command ran.
	Err error
}

func (e *ExecError) Error() string { return fmt.Sprintf("the command %q failed: %v", e.Line, e.Err) }

// Unwrap returns the cause.
func (e *ExecError) Unwrap() error { return e.Err }

// Run runs the command in a directory, as Sync does with Spec.Exec, for a caller
// who has something to do in between. The error is an [*ExecError], or the context's.
func (c Command) Run(ctx context.Context, dir string) error {
	if c.Line == "" {
		return nil
	}
	process := shell.Command(ctx, c.Line)
	process.Dir, process.Stdout, process.Stderr = dir, c.Stdout, c.Stderr
	err := shell.Run(process)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return &ExecError{Line: c.Line, Err: err}
}

func (j *job) exec(ctx context.Context) error {
	if j.spec.DryRun {
		return nil
	}
	return j.spec.Exec.Run(ctx, j.spec.Dir)
}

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

func (q *execQueue) note(result Result) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dirty = q.dirty || result.Changed()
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
