package watch

import (
	"context"
	"time"

	"github.com/treesync/treesync/internal/pathtree"
)

// This file starts the passes that are due, and takes in how they ended.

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
