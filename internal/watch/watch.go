// Package watch decides when to sync again, where to look first, and when to
// run the user's command.
//
// An event only says where to look. It is never replayed as an operation: a quick
// pass creates and updates the paths that events named, and every burst of events
// ends in a full pass, which alone deletes. So a missed or misleading event can
// delay the mirror, but not make it wrong. One pass runs at a time.
package watch

import (
	"context"
	"errors"
	"iter"
	"os"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/watch/notify"
)

type Config struct {
	Debounce time.Duration
	// Poll, unless zero, replaces events with a full pass at this interval.
	Poll time.Duration
	// Wait waits for a source that is missing or empty at the start.
	Wait bool
	// OnPass is told of each pass that has news, and of a command that failed. The changes may be nil.
	OnPass func(report.Result, iter.Seq[report.Change], error)
	// OnReady, if set, is called once, after the first full pass has been reported,
	// even if it failed. A pass that only found a source still missing does not count.
	OnReady func()
	// OnWaiting, if set, is called once, when the first pass finds that it has to
	// wait for a source. It is not called for a wait behind another run's lock.
	OnWaiting func()
	// OnIdle, if set, is called whenever no pass is running, and the command is neither running nor due.
	// isDone says that the command is not owed, and did not fail when it last ran.
	OnIdle func(isDone bool)
}

// adjust lets tests change a watcher, such as the system that it runs on.
var adjust = func(*engine.Job, *watcher) {}

// Watch keeps a job's destination true until the context ends. The only error is
// a refusal on the first pass.
func Watch(ctx context.Context, job *engine.Job, config Config) error {
	logs := notify.FindLogs(os.Stdout, os.Stderr, job.Command.Stdout, job.Command.Stderr)
	passes := &jobSyncer{Config: config, job: job, system: notify.Native, logs: logs, reportedErrors: map[string]bool{}}
	w := &watcher{
		poll: config.Poll,
		// Only a full pass meets every warning, so under Strict no other may write.
		quickPasses: job.Concurrent() && !job.DryRun && !job.Strict,
		onIdle:      config.OnIdle,
		schedule:    schedule{debounce: config.Debounce, spacing: routineSpacing, shortPass: shortPass},
		syncer:      passes,
		command: &command{
			run: commandOf(job, config), isServer: job.Restart, changed: true,
			loop: restartLoop{warn: job.Warn},
		},
	}
	for _, from := range job.Sources.Sources {
		can := from.FS.Caps()
		w.hasEvents = w.hasEvents || (can.Disk && config.Poll == 0)
		w.autoPoll = w.autoPoll || (!can.Disk && !can.Immutable)
	}
	adjust(job, w)
	err := w.run(ctx)
	job.SaveRecord() // Otherwise the next run would take the last quick copies for someone else's.
	return err
}

func commandOf(job *engine.Job, config Config) func(context.Context) func() error {
	if job.DryRun || job.Command.Line == "" {
		return nil
	}
	return func(ctx context.Context) func() error {
		run := job.PrepareCommand(ctx)
		return func() error {
			err := run(ctx)
			if _, failed := errors.AsType[*shell.Error](err); failed {
				config.OnPass(report.Result{}, nil, err)
			}
			return err
		}
	}
}

const (
	// recheckInterval is how often the sources' roots and the destination are looked at. No
	// event tells that one has appeared, or that a directory above it was renamed.
	recheckInterval = 250 * time.Millisecond
	// minAutoPoll is the least pause between passes when polling was not asked for.
	minAutoPoll     = 250 * time.Millisecond
	pollDeleteDelay = 200 * time.Millisecond
	// restartQuiet is how long the sources must be left alone before a server is restarted.
	restartQuiet = 300 * time.Millisecond
	// maxDirtyPaths bounds a quick pass. Older paths are left to the full one.
	maxDirtyPaths = 1024
)

// tracker is a *notify.Tracker, except in tests.
type tracker interface {
	Ready() <-chan struct{}
	Take() notify.Changes
	CatchUp(ctx context.Context)
	Close()
}

// watcher is the loop that decides what runs when. It runs one pass at a time, on its own goroutine.
type watcher struct {
	// poll, unless zero, is the interval that the user chose.
	poll time.Duration
	// hasEvents says that some source is watched, and autoPoll that some other may change.
	hasEvents, autoPoll bool
	quickPasses         bool
	onIdle              func(isDone bool)
	// inspect lets a test act between two turns of the loop.
	inspect chan func()

	schedule schedule
	syncer   syncer
	command  *command

	tracker tracker // nil while there are no watches
	// outdated says that the watches must be placed anew before the next full pass.
	outdated bool
	// roots and dest are the fingerprints that recheck last saw.
	roots, dest record.Hash

	// dirtyPaths is what the next quick pass looks at.
	dirtyPaths map[string]bool
	// needsFull says that quick passes cannot bring the destination in sync.
	needsFull bool
	// held says that a pass did not get past its check, so no quick pass may write until a full one has.
	held bool
	// lastChange is when a source was last seen to change, and lastFull when the last full pass began.
	lastChange, lastFull time.Time
}

// run syncs until the context ends or the first pass is refused. It leaves nothing running.
func (w *watcher) run(ctx context.Context) error {
	defer w.command.finish()
	defer w.dropWatches()
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()

	w.outdated, w.dirtyPaths = true, map[string]bool{}
	if first := w.runFull(ctx, fullRequest{prompted: true}); first.fatal != nil {
		return first.fatal
	}
	for ctx.Err() == nil {
		w.takeChanges() // The sources may not have been quiet during the pass.
		w.runDueCommand(ctx)
		if w.onIdle != nil && w.command.isIdle() {
			w.onIdle(w.command.isDone())
		}
		w.sleep(ctx, recheck.C)
		w.takeChanges()
		w.runDuePass(ctx)
	}
	return nil
}

func (w *watcher) sleep(ctx context.Context, recheck <-chan time.Time) {
	var alarm <-chan time.Time
	if due := earliest(w.schedule.quickDue(), w.schedule.burstEnd(), w.idlePassDue(), w.restartDue()); !due.IsZero() {
		alarm = time.After(time.Until(due))
	}
	select {
	case <-ctx.Done():
	case <-alarm:
	case <-w.changesReady():
	case <-recheck:
		w.recheck()
	case <-w.command.ended:
		w.command.finish()
	case look := <-w.inspect:
		look()
	}
}

// idlePassDue lets a server's restart go first, since it would have to wait for the pass.
func (w *watcher) idlePassDue() time.Time {
	if !w.restartDue().IsZero() {
		return time.Time{}
	}
	return w.schedule.idlePassDue()
}

// restartDue has no ceiling, so that a server is never restarted in the middle of a build.
func (w *watcher) restartDue() time.Time {
	if !w.schedule.current.isEmpty() || !w.command.awaitsRestart() {
		return time.Time{}
	}
	return w.lastChange.Add(restartQuiet)
}

func (w *watcher) polls() bool { return w.poll > 0 || w.autoPoll }

func (w *watcher) changesReady() <-chan struct{} {
	if w.tracker == nil {
		return nil
	}
	return w.tracker.Ready()
}

func (w *watcher) takeChanges() {
	if w.tracker != nil {
		w.note(w.tracker.Take())
	}
}

func (w *watcher) note(changes notify.Changes) {
	if !changes.Any() {
		return
	}
	if changes.Err != nil {
		w.fallBackToPolling(changes.Err)
	}
	now := time.Now()
	w.lastChange = now
	w.schedule.current.note(now)
	if changes.Removing {
		w.schedule.lastRemoval = now
	}
	w.outdated = w.outdated || changes.Outdated || changes.Err != nil
	if changes.NeedsFull || w.outdated || w.held || !w.quickPasses {
		w.needsFull = true
	}
	if w.held || !w.quickPasses {
		return
	}
	for _, path := range changes.Paths {
		if len(w.dirtyPaths) == maxDirtyPaths && !w.dirtyPaths[path] {
			clear(w.dirtyPaths)
			w.needsFull = true
		}
		w.dirtyPaths[path] = true
	}
	if len(changes.Paths) > 0 {
		w.schedule.sinceQuick.note(now)
	}
}

// recheck looks for a root or a file of rules that has changed, and for a destination that has gone.
func (w *watcher) recheck() {
	if w.poll > 0 {
		return
	}
	roots := w.syncer.rootsFingerprint()
	dest, isMissing := w.syncer.destFingerprint()
	// While a full pass is due anyway, as after a refusal, the destination may well be missing.
	isLost := (dest != w.dest || isMissing) && !w.needsFull
	w.note(notify.Changes{Outdated: roots != w.roots, NeedsFull: isLost})
	w.roots = roots
}

// placeWatches is always followed by a full pass, which covers the gap.
func (w *watcher) placeWatches(ctx context.Context) {
	w.dropWatches()
	w.roots = w.syncer.rootsFingerprint()
	if w.hasEvents {
		var err error
		if w.tracker, err = w.syncer.track(ctx); err != nil {
			w.fallBackToPolling(err)
		}
	}
	// A root that went meanwhile could come back with the same identity.
	w.outdated = w.hasEvents && (w.tracker == nil || w.syncer.rootsFingerprint() != w.roots)
}

func (w *watcher) dropWatches() {
	if w.tracker != nil {
		w.tracker.Close()
		w.tracker = nil
	}
}

func (w *watcher) fallBackToPolling(err error) {
	w.dropWatches()
	w.hasEvents, w.autoPoll = false, true
	w.syncer.warnOfPolling(err)
}

func (w *watcher) runDuePass(ctx context.Context) {
	switch {
	case ctx.Err() != nil:
	case isDue(w.schedule.burstEnd()):
		w.endBurst(ctx)
	case isDue(w.schedule.quickDue()):
		w.runQuick(ctx)
	case !isDue(w.idlePassDue()):
	case w.needsFull || isDue(w.schedule.again):
		w.runFull(ctx, fullRequest{prompted: !w.schedule.owedSince.IsZero()})
	default:
		w.runRoutine(ctx)
	}
}

func (w *watcher) endBurst(ctx context.Context) {
	w.runQuick(ctx)
	w.recheck() // The burst may have been an edit of an ignore file.
	if now := time.Now(); !w.needsFull && w.schedule.canPutOff(now) {
		w.schedule.putOff(now)
		w.command.noteInSync()
		return
	}
	w.runFull(ctx, fullRequest{prompted: true})
}

func (w *watcher) runQuick(ctx context.Context) {
	scope := pathtree.Tree{}
	for path := range w.dirtyPaths {
		scope.Add(path)
	}
	clear(w.dirtyPaths)
	w.schedule.sinceQuick = burst{}
	if len(scope) > 0 {
		result := w.syncer.quick(ctx, scope)
		w.held = result.status == refused
		w.needsFull = w.needsFull || result.status != succeeded
		w.command.notePass(result)
	}
}

// runRoutine cancels the pass as soon as a save, or the command, would have to wait for it.
func (w *watcher) runRoutine(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	saved, cancelled := w.changesReady(), make(chan struct{})
	var commandCanStart <-chan struct{}
	if w.command.due {
		commandCanStart = w.command.ended
	}
	go func() {
		defer close(cancelled)
		select {
		case <-saved:
		case <-commandCanStart:
		case <-ctx.Done():
		}
		cancel()
	}()
	w.runFull(ctx, fullRequest{prompted: true, routine: true})
	cancel()
	<-cancelled
}

func (w *watcher) runFull(ctx context.Context, request fullRequest) outcome {
	if w.outdated {
		w.placeWatches(ctx)
	} else if w.tracker != nil {
		w.tracker.CatchUp(ctx)
	}
	if w.polls() && !w.lastFull.IsZero() {
		request.deleteDelay = pollDeleteDelay
	}
	w.schedule.current, w.lastFull = burst{}, time.Now()
	destBefore, wasMissing := w.syncer.destFingerprint()

	result := w.syncer.full(ctx, request)

	now := time.Now()
	length := now.Sub(w.lastFull)
	w.command.notePass(result)
	if result.status == cancelled {
		w.schedule.passCancelled(now, length)
		return result
	}
	w.dest = destBefore
	if wasMissing {
		w.dest, _ = w.syncer.destFingerprint()
	}
	w.held = result.status == refused
	// With no watches in place, no event could come to prompt the pass that places them.
	w.needsFull = result.status != succeeded || w.outdated
	if result.lacksSource && w.polls() {
		w.schedule.backoff = 0 // Only a pass can see the source come, and it costs little.
	}
	w.schedule.passEnded(now, length, w.needsFull, w.pollInterval(length))
	if result.changed && (w.polls() || !request.prompted) {
		w.lastChange = now
	}
	if result.status == succeeded || result.status == incomplete {
		w.command.noteInSync()
	} else {
		w.command.noteOutOfSync()
	}
	return result
}

// pollInterval is the pause before a pass that no event prompts, or zero for none.
func (w *watcher) pollInterval(passLength time.Duration) time.Duration {
	if w.poll == 0 && w.autoPoll {
		return max(minAutoPoll, min(4*passLength, lastRetry)) // About a fifth of the time.
	}
	return w.poll
}

func (w *watcher) runDueCommand(ctx context.Context) {
	quietAt := w.restartDue()
	switch {
	case ctx.Err() != nil:
	case !isDue(quietAt):
		w.command.startIfDue(ctx)
	case w.polls() && w.lastFull.Before(quietAt):
		// Without events, only another pass can tell that the sources are quiet.
		w.runFull(ctx, fullRequest{})
	default:
		w.command.restart(ctx)
	}
}
