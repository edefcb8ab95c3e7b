package watch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/watch/notify"
)

// Tuning is what a test changes in a watch, and its way to look inside.
type Tuning struct {
	// Spacing and ShortPass replace routineSpacing and shortPass.
	Spacing   int
	ShortPass time.Duration
	// DeletionQuiet replaces deletionQuiet.
	DeletionQuiet time.Duration
	System        notify.System
	Probe         *Probe
}

// Tune has every watch ask for its tuning, by the directory of its job.
func Tune(find func(dir string) Tuning) {
	adjust = func(job *engine.Job, w *watcher) {
		tuning := find(job.Dir)
		w.state.schedule.spacing = tuning.Spacing
		w.state.schedule.shortPass = tuning.ShortPass
		w.state.deletion.quiet = tuning.DeletionQuiet
		w.syncer.(*jobSyncer).system = tuning.System
		w.syncer = countingSyncer{w.syncer, &tuning.Probe.passes}
		w.inspect = tuning.Probe.inspect
		tuning.Probe.watcher = w
	}
}

type countingSyncer struct {
	syncer
	passes *atomic.Int64
}

func (s countingSyncer) quick(ctx context.Context, request quickRequest) outcome {
	s.passes.Add(1)
	return s.syncer.quick(ctx, request)
}

func (s countingSyncer) full(ctx context.Context, request fullRequest) outcome {
	s.passes.Add(1)
	return s.syncer.full(ctx, request)
}

// Probe reaches a watcher between two turns of its loop, when no pass is running.
type Probe struct {
	watcher *watcher
	inspect chan func()
	passes  atomic.Int64
}

func NewProbe() *Probe { return &Probe{inspect: make(chan func())} }

// Passes counts those that have begun, whether or not they are reported.
func (p *Probe) Passes() int64 { return p.passes.Load() }

func (p *Probe) do(ctx context.Context, look func(*watcher)) error {
	done := make(chan struct{})
	select {
	case p.inspect <- func() { look(p.watcher); close(done) }:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Hold keeps the watcher's loop, and so its clock, from going on. The tracker does go on.
func (p *Probe) Hold(ctx context.Context) (release func()) {
	held, release := context.WithCancel(ctx)
	p.inspect <- func() { <-held.Done() }
	return release
}

// IsAtRest takes in every event that the tracker has been given, and reports whether no pass
// or command is to come. A routine pass that is put off for good does not count.
func (p *Probe) IsAtRest(ctx context.Context) (isAtRest bool, err error) {
	err = p.do(ctx, func(w *watcher) {
		if w.tracker != nil {
			w.tracker.CatchUp(ctx)
		}
		w.takeChanges()
		w.recheck()
		next := w.state.schedule.idlePassDue()
		owesPass := !w.state.schedule.current.isEmpty() || (!next.IsZero() && time.Until(next) < time.Minute)
		isAtRest = !owesPass && (w.state.need != due || w.command != nil)
	})
	return isAtRest, err
}

func (p *Probe) IsCommandIdle(ctx context.Context) (isIdle bool) {
	_ = p.do(ctx, func(w *watcher) { isIdle = w.state.commandIsIdle() })
	return isIdle
}

// PutOffRoutinePasses lasts until the next full pass.
func (p *Probe) PutOffRoutinePasses(ctx context.Context) error {
	return p.do(ctx, func(w *watcher) { w.state.schedule.routineAt = time.Now().Add(time.Hour) })
}

// AwaitsQuiet reports whether the last full pass was put off until the sources are quiet.
func (p *Probe) AwaitsQuiet(ctx context.Context) (awaits bool) {
	_ = p.do(ctx, func(w *watcher) { awaits = w.state.lastOutcome.status == putOff })
	return awaits
}
