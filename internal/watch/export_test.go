package watch

import (
	"context"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/watch/notify"
)

// Tuning is what a test changes in a watch, and its way to look inside.
type Tuning struct {
	// Spacing and ShortPass replace routineSpacing and shortPass.
	Spacing   int
	ShortPass time.Duration
	System    notify.System
	Probe     *Probe
}

// Tune has every watch ask for its tuning, by the directory of its job.
func Tune(find func(dir string) Tuning) {
	adjust = func(job *engine.Job, w *watcher) {
		tuning := find(job.Dir)
		w.schedule.spacing, w.schedule.shortPass, w.syncer.(*jobSyncer).system = tuning.Spacing, tuning.ShortPass, tuning.System
		w.inspect, tuning.Probe.watcher = tuning.Probe.inspect, w
	}
}

// Probe reaches a watcher between two turns of its loop, when no pass is running.
type Probe struct {
	watcher *watcher
	inspect chan func()
}

func NewProbe() *Probe { return &Probe{inspect: make(chan func())} }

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
		next := w.schedule.idlePassDue()
		owesPass := !w.schedule.current.isEmpty() || (!next.IsZero() && time.Until(next) < time.Minute)
		isAtRest = !owesPass && (!w.command.due || w.command.ended != nil)
	})
	return isAtRest, err
}

func (p *Probe) IsCommandIdle(ctx context.Context) (isIdle bool) {
	_ = p.do(ctx, func(w *watcher) { isIdle = w.command.isIdle() })
	return isIdle
}

// PutOffRoutinePasses lasts until the next full pass.
func (p *Probe) PutOffRoutinePasses(ctx context.Context) error {
	return p.do(ctx, func(w *watcher) { w.schedule.restedAt = time.Now().Add(time.Hour) })
}
