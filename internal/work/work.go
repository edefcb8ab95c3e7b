// Package work shares a tree walk out among a bounded number of workers.
package work

import (
	"context"
	"errors"
	"runtime"
	"time"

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

// A file under a lease is tried for longer than Linux gives the holder to let go.
const (
	busyRetry = 10 * time.Millisecond
	busyLimit = time.Minute
)

// Open opens a file through one of the worker's cursors, and waits while another
// process holds it.
func (w *Worker) Open(cursor *fsys.Cursor, dir *fsys.DirRef, name string) (fsys.Reader, error) {
	for waited := time.Duration(0); ; waited += busyRetry {
		file, err := cursor.Open(dir, name)
		if !errors.Is(err, fsys.ErrBusy) || waited >= busyLimit {
			return file, err
		}
		if err := Pause(w.pool.ctx, busyRetry); err != nil {
			return nil, err
		}
	}
}

// Pause waits for a while, or returns the context's error.
func Pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// Meter is an fsys.Meter that only stops.
func (w *Worker) Meter(int64) error { return w.Err() }
