// Package work shares a tree walk out among a bounded number of workers.
package work

import (
	"context"
	"errors"
	"io"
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

func (w *Worker) Context() context.Context { return w.pool.ctx }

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

func Pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// Stoppable returns a reader that fails once the context has ended.
func Stoppable(ctx context.Context, reader io.Reader) io.Reader { return stoppable{ctx, reader} }

type stoppable struct {
	ctx    context.Context
	reader io.Reader
}

func (s stoppable) Read(buffer []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.reader.Read(buffer)
}

// Every calls tick at intervals on another goroutine, until stop has returned.
func Every(interval time.Duration, tick func()) (stop func()) {
	stopping := make(chan struct{})
	ticker := time.NewTicker(interval)
	go func() {
		for {
			select {
			case <-ticker.C:
				tick()
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		ticker.Stop()
		stopping <- struct{}{}
	}
}

// Meter is an fsys.Meter that only stops.
func (w *Worker) Meter(int64) error { return w.Err() }

const (
	cursorsPerWorker = 3
	filesPerWorker   = 3
	// A cursor keeps between minHandles and maxHandles directories open, and that of an extra worker extraHandles.
	minHandles   = 2
	extraHandles = 4
	maxHandles   = 64
	// maxWorkers is where a slow mount stops gaining from more.
	maxWorkers = 64
)

// budget shares the process's descriptors out among the workers of one walk.
type budget struct {
	workers, handles int
	extraWorkers     int
}

// allot leaves half the descriptors to the rest of the program, at the cost of workers if need be.
func allot(jobs, descriptorLimit int) budget {
	available := descriptorLimit / 2
	if jobs > 0 {
		return fixedBudget(jobs, available)
	}
	b := fixedBudget(DefaultJobs(), available)
	b.handles = max(minHandles, fixedBudget(b.workers, available/2).handles)
	left := available - b.workers*descriptorsOf(b.handles)
	b.extraWorkers = max(0, min(maxWorkers-b.workers, left/descriptorsOf(extraHandles)))
	return b
}

func fixedBudget(jobs, available int) budget {
	workers := max(1, min(jobs, available/descriptorsOf(minHandles)))
	handles := (available/workers - filesPerWorker) / cursorsPerWorker
	return budget{workers: workers, handles: min(maxHandles, handles)}
}

func descriptorsOf(handles int) int { return filesPerWorker + cursorsPerWorker*handles }
