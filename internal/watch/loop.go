package watch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/watch/notify"
)

// recheckInterval is how often the sources' roots and the destination are looked at. No
// event tells that one has appeared, or that a directory above it was renamed.
const recheckInterval = 250 * time.Millisecond

// syncer is the engine, as a watcher sees it. It is a *jobSyncer, except in tests.
type syncer interface {
	// track watches the sources as they are now. It returns nil if they cannot be opened.
	track(ctx context.Context) (tracker, error)
	// rootsFingerprint changes whenever they must be tracked anew.
	rootsFingerprint() record.Hash
	// destFingerprint changes when the destination is replaced.
	destFingerprint() (_ record.Hash, isMissing bool)

	quick(ctx context.Context, request quickRequest) outcome
	full(ctx context.Context, request fullRequest) outcome
	// prepareCommand returns a function that runs the command once, and reports its failure.
	// If it cannot, it has reported why.
	prepareCommand(ctx context.Context) (run func() error, isPrepared bool)

	// startPruning prunes the trash in the background, unless that is under way.
	startPruning(ctx context.Context)

	warn(report.Warning)
	warnOfPolling(cause error)
}

// tracker is a *notify.Tracker, except in tests.
type tracker interface {
	Ready() <-chan struct{}
	Take() notify.Changes
	CatchUp(ctx context.Context)
	Close()
}

// watcher does what its state says is next, and tells the state what has happened. It
// runs the passes on its own goroutine, and the command on another.
type watcher struct {
	state  state
	syncer syncer
	onIdle func(isDone bool)
	// inspect lets a test act while the watcher would sleep.
	inspect chan func()

	// tracker is nil while there are no watches.
	tracker tracker
	// roots and dest are the fingerprints that recheck last saw.
	roots, dest record.Hash
	// command is nil unless the command is running.
	command *runningCommand
}

type runningCommand struct {
	stop func()
	// ended is closed when the command has ended. Only then may err be read.
	ended chan struct{}
	err   error
}

// run syncs until the context ends or the first pass is refused. It leaves nothing running.
func (w *watcher) run(ctx context.Context) error {
	defer w.endCommand()
	defer w.dropWatches()
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()

	w.runFull(ctx, fullPass)
	for ctx.Err() == nil && w.state.lastOutcome.fatal == nil {
		w.takeChanges() // The sources may not have been quiet during the last step.
		w.takeCommandEnd()
		if w.onIdle != nil && w.state.commandIsIdle() {
			w.onIdle(w.state.commandIsDone())
		}
		switch step := w.state.next(time.Now()); step.action {
		case sleep:
			w.sleep(ctx, step.at, recheck.C)
		case quickPass:
			w.runQuick(ctx)
		case endBurst:
			w.endBurst(ctx)
		case fullPass, routinePass:
			w.runFull(ctx, step.action)
		case startCommand:
			w.startCommand(ctx)
		case stopServer:
			w.state.noteServerStopping()
			w.command.stop()
		case pruneTrash:
			w.state.notePruning()
			w.syncer.startPruning(ctx)
		}
	}
	return w.state.lastOutcome.fatal
}

// sleep returns when something has happened, or at a time unless that is zero.
func (w *watcher) sleep(ctx context.Context, until time.Time, recheck <-chan time.Time) {
	var alarm <-chan time.Time
	if !until.IsZero() {
		alarm = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-alarm:
	case <-w.changesReady():
	case <-w.commandEnded():
	case <-recheck:
		w.recheck()
	case look := <-w.inspect:
		look()
	}
}

func (w *watcher) changesReady() <-chan struct{} {
	if w.tracker == nil {
		return nil
	}
	return w.tracker.Ready()
}

func (w *watcher) takeChanges() {
	if w.tracker != nil {
		w.state.noteChanges(time.Now(), w.tracker.Take())
	}
}

// recheck looks for a root or a file of rules that has changed, and for a destination that has gone.
func (w *watcher) recheck() {
	if w.state.poll > 0 {
		return
	}
	roots := w.syncer.rootsFingerprint()
	dest, isMissing := w.syncer.destFingerprint()
	// While a full pass is due anyway, as after a refusal, the destination may well be missing.
	isLost := (dest != w.dest || isMissing) && w.state.mirror == inSync
	w.state.noteChanges(time.Now(), notify.Changes{Outdated: roots != w.roots, NeedsFull: isLost})
	w.roots = roots
}

// placeWatches is always followed by a full pass, which covers the gap.
func (w *watcher) placeWatches(ctx context.Context) {
	w.dropWatches()
	w.roots = w.syncer.rootsFingerprint()
	if w.state.usesEvents {
		var err error
		w.tracker, err = w.syncer.track(ctx)
		if err != nil {
			w.state.noteEventsLost()
			w.syncer.warnOfPolling(err)
		}
	}
	// A root that went meanwhile could come back with the same identity.
	w.state.watchesOutdated = w.state.usesEvents && (w.tracker == nil || w.syncer.rootsFingerprint() != w.roots)
}

func (w *watcher) dropWatches() {
	if w.tracker != nil {
		w.tracker.Close()
		w.tracker = nil
	}
}

func (w *watcher) endBurst(ctx context.Context) {
	w.runQuick(ctx)
	if !w.state.putOffFullPass(time.Now()) {
		w.runFull(ctx, fullPass)
	}
}

func (w *watcher) runQuick(ctx context.Context) {
	w.recheck() // The rules that select the paths may have changed.
	paths := w.state.takeDirtyPaths()
	if len(paths) == 0 || !w.state.allowsQuickPass() {
		return
	}
	pass := w.syncer.quick(ctx, quickRequest{paths: paths, hasNewRules: w.state.watchesOutdated})
	w.state.noteQuickPass(time.Now(), pass)
	w.checkForRestartLoop(pass)
}

// untilInterrupted returns a context that ends as soon as a save, or the command, would have
// to wait for a pass. After carryOn, neither ends it. The caller must call cancel.
func (w *watcher) untilInterrupted(parent context.Context) (ctx context.Context, carryOn, cancel func()) {
	saved := w.changesReady()
	var commandCanStart <-chan struct{}
	if w.state.need == due && w.state.mirror == inSync {
		commandCanStart = w.commandEnded()
	}
	ctx, interrupt := context.WithCancel(parent)
	carriesOn := make(chan struct{})
	var listening sync.WaitGroup
	listening.Go(func() {
		select {
		case <-saved:
			interrupt()
		case <-commandCanStart:
			interrupt()
		case <-carriesOn:
		}
	})
	carryOn = sync.OnceFunc(func() {
		close(carriesOn)
		listening.Wait()
	})
	return ctx, carryOn, func() {
		carryOn()
		interrupt()
	}
}

// runFull runs a fullPass or a routinePass.
func (w *watcher) runFull(ctx context.Context, kind action) {
	if w.state.watchesOutdated {
		w.placeWatches(ctx)
	} else if w.tracker != nil {
		w.tracker.CatchUp(ctx)
	}
	request := w.state.beginFullPass(time.Now(), kind)
	request.mayDeleteMany = w.mayDeleteMany
	if request.isRoutine || request.isInterruptible {
		var carryOn, cancel func()
		ctx, carryOn, cancel = w.untilInterrupted(ctx)
		defer cancel()
		if !request.isRoutine {
			request.onPlanned = carryOn // Work that has begun is not thrown away.
		}
	}
	destBefore, wasMissing := w.syncer.destFingerprint()

	pass := w.syncer.full(ctx, request)

	w.state.noteFullPass(time.Now(), request, pass)
	w.checkForRestartLoop(pass)
	switch {
	case pass.status == cancelled:
	case wasMissing || w.state.replacesDest:
		w.dest, _ = w.syncer.destFingerprint()
	default:
		w.dest = destBefore // So that recheck notices one that was replaced during the pass.
	}
}

// mayDeleteMany leaves the changes that have come during the pass to be taken after it.
func (w *watcher) mayDeleteMany(planned report.Result) bool {
	return w.state.noteLargeDeletion(time.Now(), planned, len(w.changesReady()) > 0)
}

func (w *watcher) checkForRestartLoop(pass outcome) {
	mayRestart := w.state.isServer && w.state.process != neverStarted && pass.cause != ""
	if mayRestart && w.state.restarts.noteChange(time.Now(), pass.cause) {
		w.syncer.warn(report.Warning{Kind: report.Hint, Path: pass.cause, Message: fmt.Sprintf(
			"%s keeps changing, and each change calls for a restart; if the server writes it, exclude it", report.Quote(pass.cause))})
	}
}

func (w *watcher) startCommand(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	run, isPrepared := w.syncer.prepareCommand(ctx)
	if !isPrepared {
		stop()
		w.state.noteOutOfSync() // A source has gone since the pass, so another will follow.
		return
	}
	command := &runningCommand{stop: stop, ended: make(chan struct{})}
	go func() {
		defer close(command.ended)
		command.err = run()
	}()
	w.command = command
	w.state.noteCommandStarted(time.Now())
}

func (w *watcher) commandEnded() <-chan struct{} {
	if w.command == nil {
		return nil
	}
	return w.command.ended
}

func (w *watcher) takeCommandEnd() {
	select {
	case <-w.commandEnded():
		w.endCommand()
	default:
	}
}

// endCommand stops the command if it is still running, and waits for its end.
func (w *watcher) endCommand() {
	if w.command == nil {
		return
	}
	w.command.stop()
	<-w.command.ended
	w.state.noteCommandEnded(time.Now(), w.command.err != nil)
	w.command = nil
}
