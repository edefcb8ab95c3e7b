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

// Tools are what a worker holds. A cursor is named after the tree that it is for;
// Aside is for where old files are put: the trash, or a backup.
type Tools struct {
	Source      fsys.Cursor
	Dest, Aside fsys.WriteCursor
	Copier      fsys.Copier
}

func newTools(handles int) *Tools {
	cursor := fsys.Cursor{Capacity: handles}
	return &Tools{Source: cursor, Dest: fsys.WriteCursor{Cursor: cursor}, Aside: fsys.WriteCursor{Cursor: cursor}}
}

func (t *Tools) close() {
	t.Source.Close()
	t.Dest.Close()
	t.Aside.Close()
	t.Copier.Release()
}

// DefaultJobs is a worker for each core, up to where they would mostly wait
// for each other in the kernel.
func DefaultJobs() int { return min(runtime.NumCPU(), runtime.GOMAXPROCS(0), 16) }

// Run gives a walk its first worker, and closes every handle when it returns.
// With jobs of zero there is a worker for each core, and more while those wait.
func Run(ctx context.Context, jobs int, walk func(*Worker)) {
	allowed := allot(jobs, disk.DescriptorLimit())
	first := newTools(allowed.handles)
	p := &pool{ctx: ctx, all: []*Tools{first}, allowed: allowed}
	defer p.close()
	walk(&Worker{Tools: first, pool: p})
}

// Context returns the context that Run was given.
func (w *Worker) Context() context.Context { return w.pool.ctx }

// Err is nil until that context has ended.
func (w *Worker) Err() error { return w.pool.ctx.Err() }

// A file under a lease is tried for longer than Linux gives the holder to let go.
const (
	busyRetry = 10 * time.Millisecond
	busyLimit = time.Minute
)

// Opener is a cursor of either kind.
type Opener interface {
	Open(dir *fsys.DirRef, name string) (fsys.Reader, error)
}

// Open opens a file through one of the worker's cursors, and waits while another
// process holds it.
func (w *Worker) Open(cursor Opener, dir *fsys.DirRef, name string) (fsys.Reader, error) {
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

// Checksum returns the CRC-32 of so many bytes of a file in the destination.
func (w *Worker) Checksum(dir *fsys.DirRef, name string, size int64) (uint32, error) {
	file, err := w.Open(&w.Dest, dir, name)
	if err != nil {
		return 0, err
	}
	defer fsys.CloseQuietly(file)
	return w.Copier.Checksum(io.LimitReader(file, size), w.Meter)
}

// Pause sleeps, and returns the context's error if that ends first.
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
