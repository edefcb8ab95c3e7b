package watch

import (
	"context"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/source"
)

// This file runs the tracker. tracker_events.go reads events, tracker_watches.go
// places the watches, tracker_arrivals.go looks into new directories, and
// tracker_rechecks.go looks at what sends no event.

// tracker keeps a watch on every directory of the sources in which something can
// be selected, and turns events into summaries. It does not trust what an event
// says happened: it looks at what is under the name now.
//
// It has a goroutine of its own, and attends to one directory at a time, so that a
// save never waits for the watches of a large tree that has just moved.
type tracker struct {
	// ready holds a token while there is a summary to take.
	ready   chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	published eventSummary

	// The rest belongs to the tracker's goroutine.
	notifier notifier
	queue    *eventQueue
	tree     *source.Tree
	logs     ownLogs
	cursor   fsys.Cursor
	summary  eventSummary
	// watches lists, by real path, who has an interest in each watched directory.
	watches map[string][]*watched
	// rechecks has a test for each watch that can go out of date without an event.
	rechecks map[*watched]func() bool
	// toUnwatch and toWatch are the work that is still to be done, in that order.
	toUnwatch []string
	toWatch   []*watched
	// dirLeft says that a directory has gone, so the next to appear is probably that one.
	dirLeft bool
	// auditDue is nil unless a watch may have been lost.
	auditDue <-chan time.Time
}

// eventSummary is what some events amount to.
type eventSummary struct {
	// relevant says that something may have changed. Without it, the rest is empty.
	relevant bool
	// paths are in the destination, and worth a look first.
	paths []string
	// needsFull says that more may have changed than those.
	needsFull bool
	// removing says that something was deleted, and so more may be about to be.
	removing bool
	// outdated says that the watches must be placed anew.
	outdated bool
	// err is why there can be no more events.
	err error
}

func (s *eventSummary) requireFull() { s.relevant, s.needsFull = true, true }

// distrust says that some change may go unheard with the watches as they are.
func (s *eventSummary) distrust() {
	s.requireFull()
	s.outdated = true
}

func (s *eventSummary) merge(later eventSummary) {
	s.relevant = s.relevant || later.relevant
	s.needsFull = s.needsFull || later.needsFull
	s.removing = s.removing || later.removing
	s.outdated = s.outdated || later.outdated
	if later.err != nil {
		s.err = later.err
	}
	if len(s.paths) > maxQueued {
		s.paths, s.needsFull = nil, true
	}
	s.paths = append(s.paths, later.paths...)
}

// startTracker takes the tree over, and returns once the watches are in place.
// They are not complete if some directory has to be tried again.
func startTracker(ctx context.Context, tree *source.Tree, on system, logs ownLogs) (_ *tracker, isComplete bool, err error) {
	tree.Close() // Only its filters are needed, not its archives.
	t := &tracker{
		ready:    make(chan struct{}, 1),
		queue:    newEventQueue(),
		tree:     tree,
		logs:     logs,
		cursor:   fsys.Cursor{Capacity: 4},
		watches:  map[string][]*watched{},
		rechecks: map[*watched]func() bool{},
	}
	t.notifier, err = on.open(t.queue)
	if err != nil {
		return nil, false, err
	}
	ctx, t.stop = context.WithCancel(ctx)
	for _, root := range tree.Roots {
		t.watchRoot(root)
	}
	for t.hasWork() && ctx.Err() == nil {
		t.step()
	}
	t.cursor.Close()
	first := t.summary
	t.summary = eventSummary{} // A full pass follows anyway.
	if first.err != nil {
		t.close()
		return nil, false, first.err
	}
	t.running.Go(func() { t.run(ctx) })
	return t, !first.outdated, nil
}

func (t *tracker) run(ctx context.Context) {
	defer t.cursor.Close()
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()
	for ctx.Err() == nil && t.summary.err == nil {
		if t.hasWork() {
			t.step()
		} else {
			t.sleep(ctx, recheck.C)
		}
		t.readEvents()
		t.publish()
	}
}

func (t *tracker) sleep(ctx context.Context, recheck <-chan time.Time) {
	t.cursor.Close() // An open directory would delay the event of its removal.
	if len(t.rechecks) == 0 {
		recheck = nil
	}
	select {
	case <-ctx.Done():
	case <-t.queue.ready:
	case <-recheck:
		t.recheck()
	case <-t.auditDue:
		t.audit()
	}
}

func (t *tracker) publish() {
	if !t.summary.relevant && t.summary.err == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.published.merge(t.summary)
	t.summary = eventSummary{err: t.summary.err}
	signal(t.ready)
}

// take returns what has happened since it was last called.
func (t *tracker) take() eventSummary {
	t.mu.Lock()
	defer t.mu.Unlock()
	summary := t.published
	t.published = eventSummary{}
	return summary
}

func (t *tracker) close() {
	t.stop()
	t.running.Wait()
	_ = t.notifier.Close() // Nothing could be done about an error.
}
