package work

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// pool passes tools between loops. Tools that come free go to the oldest loop
// with tasks left, which is the one highest in the tree, so that workers seldom
// meet in one directory.
type pool struct {
	ctx     context.Context
	allowed budget

	mu        sync.Mutex
	all, idle []*Tools
	// open has the loops that have begun and not ended, the oldest first.
	open []*loop
	// timer first adds the other workers, and then more while those wait. It is nil before the first loop.
	timer *time.Timer
	// isShared says that the other workers have been added.
	isShared, isClosed bool
	usage              usage
	// anyIdle can be read without the lock.
	anyIdle atomic.Bool
}

// loop is one call of Each.
type loop struct {
	n int64
	// next counts the tasks that have been taken, and may pass n.
	next atomic.Int64
	task func(*Worker, int)
	// helpers counts the goroutines that work on it, beside its owner.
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

// close is called when no loop is left.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isClosed = true
	if p.timer != nil {
		p.timer.Stop()
	}
	for _, tools := range p.all {
		tools.close()
	}
}

// A walk has one worker until it has lasted soloTime or meets a loop of manyTasks.
// Waking another thread would cost a small one more than all its work.
const (
	soloTime  = 500 * time.Microsecond
	manyTasks = 32
)

// begin offers a loop's tasks to the other workers.
func (p *pool) begin(l *loop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, l)
	canGrow := p.allowed.workers+p.allowed.extraWorkers > 1
	if canGrow && p.timer == nil {
		p.timer = time.AfterFunc(soloTime, p.onTimer)
	}
	if l.n >= manyTasks {
		p.share()
	}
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

func (p *pool) onTimer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed {
		return
	}
	p.share()
	if p.allowed.extraWorkers > 0 {
		p.grow(p.usage.sample())
		p.timer.Reset(sampleInterval)
	}
}

// The methods from here on are called with the lock held.

// help starts a goroutine that takes tasks of a loop until none is left.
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

// release puts tools that have come free to work, or else aside.
func (p *pool) release(tools *Tools) {
	if l := p.nextLoop(); l != nil {
		p.help(l, tools)
		return
	}
	p.setIdle(append(p.idle, tools))
}

// nextLoop returns the oldest loop with tasks left, or nil.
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

func (p *pool) add(workers, handles int) {
	for range workers {
		tools := newTools(handles)
		p.all = append(p.all, tools)
		p.release(tools)
	}
}

// share adds the workers beside the first, once.
func (p *pool) share() {
	if !p.isShared {
		p.isShared = true
		p.add(p.allowed.workers-1, p.allowed.handles)
	}
}

const (
	// busyShare is the use of the cores above which more workers would only compete.
	busyShare = 0.8
	// maxGrowth bounds the factor by which one step multiplies the workers.
	maxGrowth = 4
)

// grow adds workers while those at hand wait for a slow volume. That shows as cores
// which stay idle although tasks wait. The share is that of the cores in use.
func (p *pool) grow(share float64) {
	if share >= busyShare || p.nextLoop() == nil {
		return
	}
	workers := len(p.all)
	wanted := int(float64(workers) * min(1/share, maxGrowth))
	added := min(p.allowed.extraWorkers, max(1, wanted-workers))
	p.allowed.extraWorkers -= added
	p.add(added, extraHandles)
}

// usage follows the share of the cores that the process uses.
type usage struct {
	sampled time.Time
	used    time.Duration
	share   float64
}

// sample returns the share, smoothed so that a moment in which another program had
// the cores counts for little. The first call takes them all to be in use.
func (u *usage) sample() float64 {
	now, used := time.Now(), processTime()
	share := 1.0
	if !u.sampled.IsZero() {
		latest := (used - u.used).Seconds() / now.Sub(u.sampled).Seconds() / float64(DefaultJobs())
		share = (u.share + latest) / 2
	}
	*u = usage{sampled: now, used: used, share: share}
	return share
}
