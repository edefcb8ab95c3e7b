// Package work shares a tree walk out among a bounded number of workers.
package work

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
)

// Worker owns the open directories and buffers that one goroutine uses, so none of them is locked.
type Worker struct {
	*Tools
	pool *pool
}

// Tools is what a worker keeps between tasks.
type Tools struct {
	Source, Dest, Backup fsys.Cursor
	Copier               fsys.Copier
}

func newTools(handles int) *Tools {
	cursor := fsys.Cursor{Capacity: handles}
	return &Tools{Source: cursor, Dest: cursor, Backup: cursor}
}

func (t *Tools) close() {
	t.Source.Close()
	t.Dest.Close()
	t.Backup.Close()
}

// DefaultJobs is a worker for each core, up to where they would mostly wait
// for each other in the kernel.
func DefaultJobs() int { return min(runtime.NumCPU(), runtime.GOMAXPROCS(0), 16) }

// Run gives a walk its first worker, and closes every handle when it returns.
// With jobs of zero there is a worker for each core, and more while those wait.
func Run(ctx context.Context, jobs int, walk func(*Worker)) {
	allowed := allot(jobs, disk.DescriptorLimit())
	first := newTools(allowed.handles)
	p := &pool{ctx: ctx, all: []*Tools{first}}
	p.add(allowed.workers-1, allowed.handles)
	defer p.close()
	if allowed.extraWorkers > 0 {
		stop := p.growWhileWaiting(allowed.extraWorkers)
		defer stop()
	}
	walk(&Worker{Tools: first, pool: p})
}

// Context returns the context of the walk.
func (w *Worker) Context() context.Context { return w.pool.ctx }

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
