package watch

import (
	"context"
	"time"
)

// recheckInterval is how often the roots and links are looked at. No event tells
// that one has appeared, or that a directory above it was renamed.
const recheckInterval = 250 * time.Millisecond

func (w *watcher) takeEvents() {
	if w.tracker == nil {
		return
	}
	events := w.tracker.take()
	if events.err != nil {
		w.fallBackToPolling(events.err)
		events.distrust()
	}
	w.note(events)
}

func (w *watcher) recheckRoots() {
	if w.poll > 0 {
		return
	}
	roots := w.syncer.describeRoots()
	if roots == w.roots {
		return
	}
	w.roots = roots
	var events eventSummary
	events.distrust()
	w.note(events)
}

// placeWatches is always followed by a full pass, which covers the gap.
func (w *watcher) placeWatches(ctx context.Context) {
	w.dropWatches()
	w.roots = w.syncer.describeRoots()
	if !w.events {
		w.outdated = false
		return
	}
	tree, err := w.syncer.sources(ctx)
	if err != nil {
		return // The pass will say why.
	}
	var isComplete bool
	w.tracker, isComplete, err = startTracker(ctx, tree, w.system, w.logs)
	if err != nil {
		w.fallBackToPolling(err)
		return
	}
	// A root that went meanwhile could come back with the same identity.
	w.outdated = !isComplete || w.syncer.describeRoots() != w.roots
}

func (w *watcher) dropWatches() {
	if w.tracker != nil {
		w.tracker.close()
		w.tracker = nil
	}
}

func (w *watcher) fallBackToPolling(err error) {
	w.dropWatches()
	w.events, w.autoPoll = false, true
	w.syncer.warnOfPolling(w.system.explain(err))
}
