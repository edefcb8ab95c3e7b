// Package watch decides when to sync again, and where to look first.
//
// An event is only a hint. It is never replayed as an operation: a quick pass
// creates and updates the paths that events named, and every burst of events
// ends in a full pass, which alone deletes. So a missed or misleading event
// can delay the mirror, but not make it wrong.
package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
)

const (
	// recheckInterval is how often the roots are looked at. No event tells that
	// one has appeared, or that a directory above it was renamed.
	recheckInterval = 250 * time.Millisecond
	// minAutoPoll is the least pause between passes when polling was not asked for.
	minAutoPoll = 250 * time.Millisecond
	// pollSettle is how long a polled pass waits before it deletes.
	pollSettle = 200 * time.Millisecond
	// maxQuickPaths bounds a quick pass. Older hints are left to the full one.
	maxQuickPaths = 1024
)

// Syncer is the engine, as a watcher sees it.
type Syncer interface {
	// Sources finds the sources as they are now.
	Sources() (*source.Tree, error)
	// Roots describes the roots. It differs whenever Sources would.
	Roots() string
	// Quick runs a pass with a focus, possibly while Full runs.
	Quick(ctx context.Context, pass *Pass, focus pathtree.Tree)
	Full(ctx context.Context, pass *Pass) Outcome
	// Polling is told why events cannot be had.
	Polling(reason string)
}

// Pass is how the watcher takes part in one pass.
type Pass struct {
	apply.Watch
	// Polled says that no event prompted the pass.
	Polled bool
	// Checked is to be called once the plan has passed, before the first write.
	Checked func()
	// Settle is how long to wait before deleting, in case a source is being removed.
	Settle time.Duration
}

// Outcome is how a full pass ended.
type Outcome uint8

const (
	Succeeded Outcome = iota
	Failed
	// Refused holds the destination: no quick pass runs until a full one passes its check.
	Refused
	// Stop ends the watch.
	Stop
)

// Options says how to watch.
type Options struct {
	Debounce time.Duration
	// Poll, unless zero, replaces events with a full pass at this interval.
	Poll time.Duration
	// Events says that some source is on disk, and AutoPoll that some other may change.
	Events, AutoPoll bool
	// QuickPasses says that two passes may run at once.
	QuickPasses bool
}

type watcher struct {
	Options
	schedule
	syncer Syncer

	tracker *tracker // nil while there are no watches
	stale   bool
	roots   string

	hints   []string
	cleared atomic.Bool // the last full pass was not refused
	// running delivers the outcome of the full pass in progress, if there is one.
	running chan Outcome
	began   time.Time

	mu sync.Mutex
	// touched holds the paths that events have named since the full pass began.
	touched pathtree.Tree
}

// Run syncs until the context ends or a pass says Stop. It leaves nothing running.
func Run(ctx context.Context, syncer Syncer, options Options) {
	w := &watcher{Options: options, syncer: syncer, stale: true, schedule: schedule{debounce: options.Debounce}}
	w.Events = w.Events && w.Poll == 0
	defer w.dropWatches()
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()
	timer := time.NewTimer(0)
	defer timer.Stop()

	for w.startFull(ctx); ; {
		var ready <-chan struct{}
		if w.tracker != nil {
			ready = w.tracker.ready
		}
		timer.Stop()
		if due := w.nextDue(); !due.IsZero() {
			timer.Reset(time.Until(due))
		}
		select {
		case <-ctx.Done():
			if w.running != nil {
				<-w.running
			}
			return
		case outcome := <-w.running:
			if outcome == Stop {
				return
			}
			w.fullEnded(outcome)
		case <-ready:
			w.note(w.tracker.take())
		case <-recheck.C:
			w.recheckRoots()
		case <-timer.C:
		}
		w.runWhatIsDue(ctx)
	}
}

func (w *watcher) nextDue() time.Time {
	if w.running != nil {
		return w.quickDue()
	}
	return earliest(w.quickDue(), w.fullDue())
}

func (w *watcher) runWhatIsDue(ctx context.Context) {
	if isDue(w.quickDue(), time.Now()) {
		w.runQuick(ctx)
	}
	if w.running == nil && isDue(w.fullDue(), time.Now()) {
		w.startFull(ctx)
	}
}

func (w *watcher) note(n news) {
	now := time.Now()
	if w.tracker != nil && w.tracker.err != nil {
		w.fallBackToPolling(w.tracker.err)
		n.relevant = true
	}
	if w.stale = w.stale || n.stale; n.relevant {
		w.full.note(now)
	}
	if n.removing {
		w.lastRemoval = now
	}
	if len(n.paths) > 0 && w.QuickPasses {
		w.quick.note(now)
		w.hints = append(w.hints, n.paths...)
		w.hints = w.hints[max(0, len(w.hints)-maxQuickPaths):]
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := 0; i < len(n.paths) && w.running != nil; i++ {
		w.touched.Add(n.paths[i])
	}
}

func (w *watcher) recheckRoots() {
	if w.Poll > 0 {
		return
	}
	if roots := w.syncer.Roots(); roots != w.roots {
		w.roots = roots
		w.note(news{relevant: true, stale: true})
	}
}

func (w *watcher) runQuick(ctx context.Context) {
	focus := pathtree.Tree{}
	for _, path := range w.hints {
		focus.Add(path)
	}
	w.hints, w.quick = nil, burst{}
	if w.cleared.Load() {
		w.syncer.Quick(ctx, &Pass{Checked: func() {}}, focus)
	}
}

func (w *watcher) startFull(ctx context.Context) {
	if w.stale {
		w.rebuildWatches()
	}
	pass := &Pass{Polled: w.full.first.IsZero(), Checked: func() { w.cleared.Store(true) }}
	pass.Spare = w.wasTouched
	if w.pollInterval() > 0 && !w.began.IsZero() {
		pass.Settle = pollSettle
	}
	done := make(chan Outcome, 1)
	w.full, w.touched, w.running, w.began = burst{}, pathtree.Tree{}, done, time.Now()
	go func() {
		outcome := w.syncer.Full(ctx, pass)
		if outcome == Succeeded && pass.Unsettled.Load() {
			outcome = Failed
		}
		done <- outcome
	}()
}

// wasTouched spares what has changed since the full pass looked. Another follows.
func (w *watcher) wasTouched(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.touched.Below(path) != nil
}

func (w *watcher) fullEnded(outcome Outcome) {
	if w.running = nil; outcome == Refused {
		w.cleared.Store(false)
		w.stale = true
	}
	unwatched := w.Events && w.tracker == nil
	w.ended(time.Now(), outcome != Succeeded || unwatched, w.pollInterval())
}

// pollInterval keeps automatic polling to about a fifth of the time.
func (w *watcher) pollInterval() time.Duration {
	if w.Poll == 0 && w.AutoPoll {
		return max(minAutoPoll, min(4*time.Since(w.began), lastRetry))
	}
	return w.Poll
}

// rebuildWatches is always followed by a full pass, which covers the gap.
func (w *watcher) rebuildWatches() {
	w.dropWatches()
	if w.roots = w.syncer.Roots(); !w.Events {
		w.stale = false
		return
	}
	tree, err := w.syncer.Sources()
	if err != nil {
		return // The pass will say why.
	}
	if w.tracker, err = newTracker(tree); err != nil {
		w.fallBackToPolling(err)
		return
	}
	w.stale = w.tracker.news.stale
}

func (w *watcher) dropWatches() {
	if w.tracker != nil {
		w.tracker.close()
		w.tracker = nil
	}
}

func (w *watcher) fallBackToPolling(err error) {
	w.dropWatches()
	w.Events, w.AutoPoll = false, true
	switch {
	case errors.Is(err, syscall.ENOSPC):
		w.syncer.Polling("the limit of watches is used up (raise the sysctl fs.inotify.max_user_watches)")
	case errors.Is(err, syscall.EMFILE):
		w.syncer.Polling("the limit of watchers or open files is used up (raise the sysctl fs.inotify.max_user_instances, or ulimit -n)")
	default:
		w.syncer.Polling(fmt.Sprintf("the sources cannot be watched (%v)", err))
	}
}
