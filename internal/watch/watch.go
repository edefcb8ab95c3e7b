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
	"syscall"
	"time"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
)

const (
	// recheckInterval is how often the roots and links are looked at. No event
	// tells that one has appeared, or that a directory above it was renamed.
	recheckInterval = 250 * time.Millisecond
	// minAutoPoll is the least pause between passes when polling was not asked for.
	minAutoPoll = 250 * time.Millisecond
	// pollDeleteDelay is how long a polled pass waits before it deletes.
	pollDeleteDelay = 200 * time.Millisecond
	// maxQuickPaths bounds a quick pass. Older hints are left to the full one.
	maxQuickPaths = 1024
)

// Syncer is the engine, as a watcher sees it.
type Syncer interface {
	// Sources finds the sources as they are now.
	Sources(ctx context.Context) (*source.Tree, error)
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
	// DeleteDelay is how long to wait before deleting, in case a source is being removed.
	DeleteDelay time.Duration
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

	hints map[string]bool
	// cleared says that a full pass has passed its check, and none was refused
	// since. The pass in progress says so through checked.
	cleared bool
	checked chan struct{}
	// running delivers the outcome of the full pass in progress, if there is one.
	running chan Outcome
	began   time.Time
	sparing sparing
}

func newWatcher(syncer Syncer, options Options) *watcher {
	options.Events = options.Events && options.Poll == 0
	return &watcher{
		Options: options, schedule: schedule{debounce: options.Debounce}, syncer: syncer,
		stale: true, hints: map[string]bool{},
	}
}

// Run syncs until the context ends or a pass says Stop. It leaves nothing running.
func Run(ctx context.Context, syncer Syncer, options Options) {
	w := newWatcher(syncer, options)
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
		case <-w.checked:
			w.cleared = true
		case <-ready:
			w.note(w.tracker.take())
		case <-recheck.C:
			w.recheck()
		case <-timer.C:
		}
		w.runWhatIsDue(ctx)
	}
}

// nextDue leaves hints waiting while the destination is not cleared.
func (w *watcher) nextDue() (due time.Time) {
	if w.cleared {
		due = w.quickDue()
	}
	if w.running == nil {
		due = earliest(due, w.fullDue())
	}
	return due
}

func (w *watcher) runWhatIsDue(ctx context.Context) {
	now := time.Now()
	isFullDue := w.running == nil && isDue(w.fullDue(), now)
	// No hint outlasts the start of its full pass, or its change might have none after it.
	if isFullDue || w.cleared && isDue(w.quickDue(), now) {
		w.runQuick(ctx)
	}
	if isFullDue {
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
		for _, path := range n.paths {
			if len(w.hints) == maxQuickPaths && !w.hints[path] {
				clear(w.hints)
			}
			w.hints[path] = true
		}
	}
	if w.running != nil {
		w.sparing.touch(n.paths)
	}
}

func (w *watcher) recheck() {
	if w.Poll > 0 {
		return
	}
	if roots := w.syncer.Roots(); roots != w.roots {
		w.roots = roots
		w.note(news{relevant: true, stale: true})
	} else if w.tracker != nil {
		w.note(w.tracker.recheckLinks())
	}
}

func (w *watcher) runQuick(ctx context.Context) {
	focus := pathtree.Tree{}
	for path := range w.hints {
		focus.Add(path)
	}
	clear(w.hints)
	if w.quick = (burst{}); w.cleared && len(focus) > 0 {
		w.syncer.Quick(ctx, &Pass{Checked: func() {}}, focus)
	}
}

func (w *watcher) startFull(ctx context.Context) {
	if w.stale {
		w.rebuildWatches(ctx)
	}
	checked, done := make(chan struct{}, 1), make(chan Outcome, 1)
	pass := &Pass{Polled: w.full.first.IsZero(), Checked: func() { checked <- struct{}{} }}
	w.sparing.beginPass()
	pass.Spare = w.sparing.spare
	if w.pollInterval() > 0 && !w.began.IsZero() {
		pass.DeleteDelay = pollDeleteDelay
	}
	w.full, w.checked, w.running, w.began = burst{}, checked, done, time.Now()
	go func() {
		outcome := w.syncer.Full(ctx, pass)
		if outcome == Succeeded && pass.StillChanging.Load() {
			outcome = Failed
		}
		done <- outcome
	}()
}

func (w *watcher) fullEnded(outcome Outcome) {
	if w.running = nil; outcome == Refused {
		w.cleared, w.stale = false, true
	}
	// With watches missing, no event may come to prompt the pass that adds them.
	unwatched := w.Events && w.stale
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
func (w *watcher) rebuildWatches(ctx context.Context) {
	w.dropWatches()
	if w.roots = w.syncer.Roots(); !w.Events {
		w.stale = false
		return
	}
	tree, err := w.syncer.Sources(ctx)
	if err != nil {
		return // The pass will say why.
	}
	if w.tracker, err = newTracker(tree); err != nil {
		w.fallBackToPolling(err)
		return
	}
	// A root that went meanwhile could come back with the same identity.
	w.stale = w.tracker.news.stale || w.syncer.Roots() != w.roots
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
