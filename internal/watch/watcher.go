package watch

import (
	"context"
	"time"

	"github.com/treesync/treesync/internal/pathtree"
)

// This file is the event loop. watcher_sources.go keeps its watches up to date.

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

func (w *watcher) runDuePasses(ctx context.Context) {
	switch {
	case isDue(w.burstEnd()):
		w.endBurst(ctx)
	case isDue(w.quickDue()):
		w.runQuick(ctx)
	case isDue(w.idlePassDue()):
		isRoutine := !isDue(w.schedule.again) && !w.needsFull
		w.startFull(ctx, fullRequest{routine: isRoutine, unprompted: !w.schedule.owesRoutine})
	}
	if w.needsFull && w.running != nil && w.running.request.routine {
		w.running.abandon() // It is slow, and the pass that is needed will do its work too.
	}
}

func (w *watcher) endBurst(ctx context.Context) {
	w.runQuick(ctx)
	w.recheckRoots() // The burst may have been an edit of an ignore file.
	// A short pass goes first, since beside the command it could delete what that writes.
	isShort := w.schedule.lastLength < w.shortPass
	switch {
	case w.running == nil && (w.needsFull || isShort):
		w.startFull(ctx, fullRequest{})
	case !w.needsFull:
		w.schedule.current, w.schedule.owesRoutine = burst{}, true
		w.command.noteInSync()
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

func (w *watcher) runQuick(ctx context.Context) {
	scope := pathtree.Tree{}
	for path := range w.dirtyPaths {
		scope.Add(path)
	}
	clear(w.dirtyPaths)
	w.schedule.sinceQuick = burst{}
	if len(scope) == 0 {
		return
	}
	result := outcome{status: incomplete}
	if w.approved {
		result = w.syncer.quick(ctx, scope)
	}
	w.needsFull = w.needsFull || result.status != succeeded
	w.command.changed = w.command.changed || result.changed
}

func (w *watcher) startFull(ctx context.Context, request fullRequest) {
	if w.outdated {
		w.placeWatches(ctx)
	}
	request.tryDefer = w.deletes.tryDefer
	if w.polls() && !w.began.IsZero() {
		request.deleteDelay = pollDeleteDelay
	}
	w.deletes.beginPass()
	w.schedule.current, w.schedule.owesRoutine = burst{}, false
	w.needsFull = false
	w.began = time.Now()
	w.running = startFullPass(ctx, w.syncer, request)
}

func (w *watcher) fullEnded(result outcome) {
	pass, now := w.running, time.Now()
	w.running = nil
	if result.status == cancelled {
		return
	}
	w.approved = w.approved || len(pass.checked) > 0
	if result.status == refused {
		w.approved, w.outdated = false, true
	}
	// With watches missing, no event may come to prompt the pass that adds them.
	retry := result.status != succeeded || (w.events && w.outdated)
	w.needsFull = w.needsFull || retry
	if result.lacksSource && w.polls() {
		w.schedule.backoff = 0 // Only a pass can see the source come, and it costs little.
	}
	length := now.Sub(w.began)
	w.schedule.passEnded(now, length, retry, w.pollInterval(length))

	if result.changed {
		w.command.changed = true
	}
	if result.changed && (w.polls() || pass.request.unprompted) {
		w.lastChange = now
	}
	w.followUp(pass.request, result)
	switch {
	case result.status != succeeded && result.status != incomplete:
		w.command.noteOutOfSync()
	case !pass.request.routine || w.schedule.current.isEmpty(): // Otherwise the burst's end decides.
		w.command.noteInSync()
	}
}

// followUp asks for another full pass if this one cannot be the last word.
func (w *watcher) followUp(request fullRequest, result outcome) {
	anyTouched, anyDeferred := w.deletes.outcome()
	// An old copy from this pass could have landed on a newer one from a quick pass.
	mayHaveRaced := anyTouched && result.wrote
	// A change that no event told of may be a directory that has no watch.
	isUnforeseen := result.changed && (request.unprompted || request.routine)
	foundLoss := isUnforeseen && w.sweeps()
	if anyDeferred || mayHaveRaced || foundLoss {
		w.schedule.current.note(time.Now())
		w.needsFull = true
		w.outdated = w.outdated || foundLoss
	}
}

// pollInterval is the pause before a pass that no event prompts, or zero for none.
func (w *watcher) pollInterval(passLength time.Duration) time.Duration {
	switch {
	case w.poll > 0:
		return w.poll
	case w.autoPoll:
		return max(minAutoPoll, min(4*passLength, lastRetry)) // About a fifth of the time.
	case w.sweeps():
		return max(w.system.sweepInterval, time.Duration(w.spacing)*passLength)
	}
	return 0
}

// signal leaves a token in a channel that holds one, unless it is there already.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
