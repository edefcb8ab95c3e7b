// Package work shares a tree walk out among a bounded number of workers.
package work

import (
	"context"
	"runtime"

	"github.com/treesync/treesync/internal/fsys"
)

// Worker is the right to run, with the handles and buffers that come with it.
// One goroutine holds it at a time, so none of it is locked.
type Worker struct {
	*Tools
	pool *pool
}

// Tools is what a worker keeps between tasks.
type Tools struct {
	Source, Dest, Backup fsys.Cursor
	Copier               fsys.Copier
}

const (
	cursorsPerWorker = 3
	filesPerWorker   = 3
	minCursor        = 2
	maxCursor        = 64
)

// DefaultJobs is a worker for each core, up to where they would mostly wait
// for each other in the kernel.
func DefaultJobs() int { return min(runtime.NumCPU(), runtime.GOMAXPROCS(0), 16) }

// Run gives a walk its first worker, and closes every handle when it returns.
// Jobs of zero suits the machine. Half the descriptors are left to the rest of
// the program, at the cost of workers if need be.
func Run(ctx context.Context, jobs int, walk func(*Worker)) {
	if jobs == 0 {
		jobs = DefaultJobs()
	}
	descriptors := fsys.DescriptorLimit() / 2
	jobs = max(1, min(jobs, descriptors/(filesPerWorker+cursorsPerWorker*minCursor)))
	cursor := fsys.Cursor{Capacity: min(maxCursor, (descriptors/jobs-filesPerWorker)/cursorsPerWorker)}
	all := make([]*Tools, jobs)
	for i := range all {
		all[i] = &Tools{Source: cursor, Dest: cursor, Backup: cursor}
		defer all[i].close()
	}
	p := &pool{ctx: ctx}
	p.setIdle(all[1:])
	walk(&Worker{Tools: all[0], pool: p})
}

func (t *Tools) close() {
	t.Source.Close()
	t.Dest.Close()
	t.Backup.Close()
}

// Err returns the reason to stop, if there is one.
func (w *Worker) Err() error { return w.pool.ctx.Err() }

// Meter is an fsys.Meter that only stops.
func (w *Worker) Meter(int64) error { return w.Err() }
