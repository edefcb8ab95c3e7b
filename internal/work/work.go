// Package work shares a tree walk out among a bounded number of workers.
package work

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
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
	Source       fsys.Cursor
	Dest, Backup fsys.WriteCursor
	Copier       fsys.Copier
}

func newTools(handles int) *Tools {
	cursor := fsys.Cursor{Capacity: handles}
	return &Tools{Source: cursor, Dest: fsys.WriteCursor{Cursor: cursor}, Backup: fsys.WriteCursor{Cursor: cursor}}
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

// Checksum reads a file of the destination, and returns its CRC-32.
func (w *Worker) Checksum(dir *fsys.DirRef, name string) (uint32, error) {
	file, err := w.Open(&w.Dest, dir, name)
	if err != nil {
		return 0, err
	}
	defer fsys.CloseQuietly(file)
	return w.Copier.Checksum(file, w.Meter)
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

// pool passes tools between loops. Tools that come free go to the oldest loop
// with tasks left, which is the one highest in the tree, so that workers seldom
// meet in one directory.
type pool struct {
	ctx  context.Context
	mu   sync.Mutex
	all  []*Tools
	idle []*Tools
	open []*loop
	// anyIdle can be read without the lock.
	anyIdle atomic.Bool
}

type loop struct {
	n       int64
	next    atomic.Int64
	task    func(*Worker, int)
	helpers int
	// resume is made when the loop's owner waits for its helpers. The last of
	// them hands its tools over on it.
	resume chan *Tools
}

// Each calls task for 0 to n-1, and returns when all calls have. Workers that
// are idle, or become so, join in. Tasks are skipped once the context has ended.
// Afterwards w may have other tools: no handle is valid across the call.
func (w *Worker) Each(n int, task func(w *Worker, i int)) {
	l := &loop{n: int64(n), task: task}
	if n < 2 {
		l.run(w)
		return
	}
	w.pool.begin(l)
	l.run(w)
	w.Tools = w.pool.end(l, w.Tools)
}

// Both runs two tasks, side by side only if a worker is idle now. That spares
// the pool a visit for each small directory.
func (w *Worker) Both(first, second func(*Worker)) {
	if w.pool.anyIdle.Load() {
		w.Each(2, func(w *Worker, i int) { [...]func(*Worker){first, second}[i](w) })
		return
	}
	first(w)
	second(w)
}

func (l *loop) run(w *Worker) {
	for i := l.next.Add(1); i <= l.n; i = l.next.Add(1) {
		if w.Err() != nil {
			l.next.Store(l.n)
			return
		}
		l.task(w, int(i-1))
	}
}

func (p *pool) add(workers, handles int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range workers {
		tools := newTools(handles)
		p.all = append(p.all, tools)
		p.release(tools)
	}
}

func (p *pool) close() {
	for _, tools := range p.all {
		tools.close()
	}
}

func (p *pool) begin(l *loop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, l)
	for len(p.idle) > 0 && int64(l.helpers) < l.n-1 {
		tools := p.idle[len(p.idle)-1]
		p.setIdle(p.idle[:len(p.idle)-1])
		p.help(l, tools)
	}
}

// end waits for a loop's helpers. Waiting is not working, so the owner's tools
// go elsewhere meanwhile.
func (p *pool) end(l *loop, tools *Tools) *Tools {
	p.mu.Lock()
	p.open = slices.DeleteFunc(p.open, func(other *loop) bool { return other == l })
	if l.helpers == 0 {
		p.mu.Unlock()
		return tools
	}
	l.resume = make(chan *Tools, 1)
	p.release(tools)
	p.mu.Unlock()
	return <-l.resume
}

// The functions from here on are called with the lock held.

func (p *pool) help(l *loop, tools *Tools) {
	l.helpers++
	go func() {
		helper := &Worker{Tools: tools, pool: p}
		l.run(helper)
		p.mu.Lock()
		defer p.mu.Unlock()
		l.helpers--
		if l.helpers == 0 && l.resume != nil {
			l.resume <- helper.Tools
		} else {
			p.release(helper.Tools)
		}
	}()
}

func (p *pool) release(tools *Tools) {
	if l := p.nextLoop(); l != nil {
		p.help(l, tools)
		return
	}
	p.setIdle(append(p.idle, tools))
}

func (p *pool) nextLoop() *loop {
	for _, l := range p.open {
		if l.next.Load() < l.n {
			return l
		}
	}
	return nil
}

func (p *pool) setIdle(idle []*Tools) {
	p.idle = idle
	p.anyIdle.Store(len(idle) > 0)
}

const (
	// busyShare is the use of the cores above which more workers would only compete.
	busyShare = 0.8
	// maxGrowth bounds the factor by which one step multiplies the workers.
	maxGrowth = 4
)

// growWhileWaiting adds up to so many workers while those at hand wait for a slow
// volume. That shows as cores which stay idle although every worker has a task.
func (p *pool) growWhileWaiting(most int) (stop func()) {
	cores := float64(DefaultJobs())
	then, usedThen := time.Now(), processTime()
	share := 1.0
	return Every(sampleInterval, func() {
		now, used := time.Now(), processTime()
		latest := (used - usedThen).Seconds() / now.Sub(then).Seconds() / cores
		share = (share + latest) / 2 // A moment in which another program had the cores counts for little.
		most -= p.grow(share, most)
		then, usedThen = now, used
	})
}

// grow adds the workers that would keep the cores busy, given the share of them in use, and returns how many.
func (p *pool) grow(share float64, most int) int {
	p.mu.Lock()
	workers, hasBacklog := len(p.all), p.nextLoop() != nil
	p.mu.Unlock()
	if share >= busyShare || !hasBacklog {
		return 0
	}
	factor := min(1/share, maxGrowth)
	added := min(most, max(1, int(float64(workers)*factor)-workers))
	p.add(added, extraHandles)
	return added
}
