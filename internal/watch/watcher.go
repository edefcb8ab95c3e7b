package watch

import (
	"context"
	"time"
)

// This file is the event loop. watcher_sources.go keeps its watches up to date,
// and watcher_passes.go runs its passes.

const (
	// minAutoPoll is the least pause between passes when polling was not asked for.
	minAutoPoll = 250 * time.Millisecond
	// pollDeleteDelay is how long a polled pass waits before it deletes.
	pollDeleteDelay = 200 * time.Millisecond
	// restartQuiet is how long the sources must be left alone before a server is restarted.
	restartQuiet = 300 * time.Millisecond
	// maxDirtyPaths bounds a quick pass. Older paths are left to the full one.
	maxDirtyPaths = 1024
)

// options says how to watch.
type options struct {
	debounce time.Duration
	// poll, unless zero, is the interval that the user chose.
	poll    time.Duration
	spacing int
	// shortPass is the length below which a full pass is never put off.
	shortPass time.Duration
	// events says that some source is watched, and autoPoll that some other may change.
	events, autoPoll bool
	quickPasses      bool
	system           system
	logs             ownLogs
	// onIdle is an engine.CommandLink's OnIdle.
	onIdle func(isDone bool)
}

type watcher struct {
	options
	schedule schedule
	syncer   syncer
	command  *command

	tracker *tracker // nil while there are no watches
	// outdated says that the watches must be placed anew before the next full pass.
	outdated bool
	roots    string

	// dirtyPaths is what the next quick pass looks at.
	dirtyPaths map[string]bool
	// needsFull says that quick passes cannot bring the destination in sync.
	needsFull bool
	// approved says that a full pass has passed its check, and none was refused
	// since. Until then no quick pass may write.
	approved bool
	// lastChange is when a source was last seen to change.
	lastChange time.Time

	// running is the full pass in progress, if there is one, and began the start of the latest.
	running *fullPass
	began   time.Time
	deletes deferredDeletes
}

func newWatcher(passes syncer, command *command, how options) *watcher {
	return &watcher{
		options:    how,
		schedule:   schedule{debounce: how.debounce, spacing: how.spacing},
		syncer:     passes,
		command:    command,
		outdated:   true,
		dirtyPaths: map[string]bool{},
	}
}

// run syncs until the context ends or the first pass is refused. It leaves nothing running.
func (w *watcher) run(ctx context.Context) {
	defer w.command.finish()
	defer w.dropWatches()
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()

	w.startFull(ctx, fullRequest{})
	for w.await(ctx, recheck.C) {
		w.takeEvents()
		w.runDuePasses(ctx)
		w.takeEvents() // The sources may not have been quiet during a quick pass.
		w.runDueCommand(ctx)
		if w.onIdle != nil && w.running == nil && w.command.isIdle() {
			w.onIdle(w.command.isDone())
		}
	}
	if w.running != nil {
		<-w.running.ended
	}
}

// await sleeps until something happens or is due, and reports whether to go on.
func (w *watcher) await(ctx context.Context, recheck <-chan time.Time) bool {
	var alarm <-chan time.Time
	if due := earliest(w.quickDue(), w.burstEnd(), w.idlePassDue(), w.restartDue()); !due.IsZero() {
		alarm = time.After(time.Until(due))
	}
	var events <-chan struct{}
	if w.tracker != nil {
		events = w.tracker.ready
	}
	var checked <-chan struct{}
	var ended <-chan outcome
	if w.running != nil {
		checked, ended = w.running.checked, w.running.ended
	}
	select {
	case <-ctx.Done():
	case <-alarm:
	case <-events:
	case <-recheck:
		w.recheckRoots()
	case <-w.command.ended:
		w.command.finish()
	case <-checked:
		w.approved = true
	case result := <-ended:
		if result.status == fatal {
			w.running = nil
			return false
		}
		w.fullEnded(result)
	}
	return ctx.Err() == nil
}

// quickDue leaves the dirty paths waiting while the destination is not approved.
func (w *watcher) quickDue() time.Time {
	if !w.approved {
		return time.Time{}
	}
	return w.schedule.quickDue()
}

// burstEnd lets a burst last until the running pass has ended, unless neither needs the other.
func (w *watcher) burstEnd() time.Time {
	if w.isCatchingUp() || (w.running != nil && w.needsFull) {
		return time.Time{}
	}
	return w.schedule.burstEnd()
}

func (w *watcher) idlePassDue() time.Time {
	if w.running != nil {
		return time.Time{}
	}
	return w.schedule.idlePassDue()
}

// restartDue has no ceiling, so that a server is never restarted in the middle of a build.
func (w *watcher) restartDue() time.Time {
	isBusy := !w.schedule.current.isEmpty() || w.isCatchingUp() || (w.running != nil && w.polls())
	if isBusy || !w.command.awaitsRestart() {
		return time.Time{}
	}
	return w.lastChange.Add(restartQuiet)
}

// isCatchingUp reports whether a full pass is running that may have work to do.
func (w *watcher) isCatchingUp() bool { return w.running != nil && !w.running.request.routine }

func (w *watcher) polls() bool { return w.poll > 0 || w.autoPoll }

func (w *watcher) sweeps() bool { return w.events && w.system.sweepInterval > 0 }

// note takes in what has happened in the sources.
func (w *watcher) note(events eventSummary) {
	if !events.relevant {
		return
	}
	now := time.Now()
	w.lastChange = now
	w.schedule.current.note(now)
	if events.removing {
		w.schedule.lastRemoval = now
	}
	w.outdated = w.outdated || events.outdated
	w.needsFull = w.needsFull || events.needsFull || !w.quickPasses
	if w.running != nil {
		w.deletes.touch(events.paths)
	}
	if w.quickPasses && len(events.paths) > 0 {
		w.schedule.sinceQuick.note(now)
		w.markDirty(events.paths)
	}
}

func (w *watcher) markDirty(paths []string) {
	for _, path := range paths {
		if len(w.dirtyPaths) == maxDirtyPaths && !w.dirtyPaths[path] {
			clear(w.dirtyPaths)
			w.needsFull = true
		}
		w.dirtyPaths[path] = true
	}
}

func (w *watcher) runDueCommand(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	w.command.startIfDue(ctx)
	quietAt := w.restartDue()
	if !isDue(quietAt) {
		return
	}
	if w.polls() && w.began.Before(quietAt) {
		// Without events, only another pass can tell that the sources are quiet.
		w.startFull(ctx, fullRequest{unprompted: true})
		return
	}
	w.command.restart(ctx)
}

// signal leaves a token in a channel that holds one, unless it is there already.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
