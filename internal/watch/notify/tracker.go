// Package notify finds out what has changed in the sources, and where that lands
// in the destination.
//
// It watches every directory in which something can be selected. No system sends
// an event for every change, so it also keeps a fingerprint of each directory, and
// slowly sweeps them all.
package notify

import (
	"context"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/source"
)

// maxQueued bounds the events, and the paths, that wait to be looked at.
const maxQueued = 1 << 16

// Changes is what has happened in the sources.
type Changes struct {
	// Paths are in the destination, and worth a look first.
	Paths []string
	// NeedsFull says that more may have changed than those.
	NeedsFull bool
	// Removing says that something was deleted, and so more may be about to be.
	Removing bool
	// Outdated says that the tracker may miss changes, and must be replaced.
	Outdated bool
}

// Any reports whether a pass is called for.
func (c *Changes) Any() bool { return len(c.Paths) > 0 || c.NeedsFull || c.Outdated }

// Tracker gathers the changes of the sources. It has a goroutine of its own, and attends
// to one directory at a time, so that a save never waits for the watches of a large
// tree that has just moved.
type Tracker struct {
	events    *mailbox[[]fsnotify.Event]
	published *mailbox[Changes]
	catchUps  chan chan struct{}
	stop      context.CancelFunc
	stopped   chan struct{}

	// The rest belongs to the tracker's goroutine.
	system   System
	notifier Notifier
	tree     *source.Tree
	logs     Logs
	cursor   fsys.Cursor
	// changes is what has not been published yet.
	changes Changes
	// watchErr is why a watch could not be placed. It ends the tracker's work.
	watchErr error
	// tops has the top directory of each source.
	tops []*dir
	// watches lists, by real path, who has an interest in each directory.
	watches map[string][]*dir
	// unwatched has those of the paths that the notifier could not take.
	unwatched map[string]bool
	// toWatch and old are the work that is still to be done, in that order.
	toWatch []*dir
	old     oldWatches
	// moved has the renamed directories that old watches may lie in.
	moved []movedDir
	// dirLeft, unless nil, is a directory that has gone, and fileLeft says that a file has
	// been renamed. The next to appear is probably that one.
	dirLeft  *dir
	fileLeft bool
	// lastDropped is the path of the last directory to go, whose own watch tells of a rename once more.
	lastDropped string
	// changed has the directories whose fingerprints are known to be out of date.
	changed map[*dir]bool
	// polled has the directories that cannot wait for the sweep, each with the time
	// until which it counts as recently changed.
	polled map[*dir]time.Time
	// openForWriting has the files that had a writer when their directory last changed.
	openForWriting map[*dir][]string
	// entriesRead measures the work of a round.
	entriesRead int
	// auditDue is nil unless a watch may have been lost.
	auditDue <-chan time.Time
}

// Start takes the tree over, and returns once the watches are in place.
// An error means that the sources cannot be watched.
func Start(ctx context.Context, tree *source.Tree, system System, logs Logs) (_ *Tracker, err error) {
	tree.Close() // Only its filters are needed, not its archives.
	t := &Tracker{
		events: newMailbox[[]fsnotify.Event](), published: newMailbox[Changes](),
		catchUps: make(chan chan struct{}), stopped: make(chan struct{}),
		system: system, tree: tree, logs: logs, cursor: fsys.Cursor{Capacity: 4},
		watches: map[string][]*dir{}, unwatched: map[string]bool{}, changed: map[*dir]bool{}, polled: map[*dir]time.Time{},
		openForWriting: map[*dir][]string{},
	}
	t.notifier, err = system.Open(t.queueEvent)
	if err != nil {
		return nil, err
	}
	for _, root := range tree.Roots {
		t.addRoot(root)
	}
	for t.hasWork() && ctx.Err() == nil {
		t.step()
	}
	if t.watchErr != nil {
		t.cursor.Close()
		fsys.CloseQuietly(t.notifier)
		return nil, t.watchErr
	}
	t.changes = Changes{} // A full pass follows anyway.
	ctx, t.stop = context.WithCancel(ctx)
	go t.run(ctx)
	return t, nil
}

// Ready holds a token while there is something to Take.
func (t *Tracker) Ready() <-chan struct{} { return t.published.ready }

// Take returns what has happened since it was last called.
func (t *Tracker) Take() Changes { return t.published.take() }

// CatchUp must precede each full pass. It renews the fingerprints of the directories
// that have changed, so that a sweep finds just what that pass cannot have seen.
func (t *Tracker) CatchUp(ctx context.Context) {
	done := make(chan struct{})
	select {
	case t.catchUps <- done:
		<-done
	case <-t.stopped:
	case <-ctx.Done():
	}
}

// Close removes the watches.
func (t *Tracker) Close() {
	t.stop()
	<-t.stopped
	fsys.CloseQuietly(t.notifier)
}

func (t *Tracker) run(ctx context.Context) {
	defer close(t.stopped)
	defer t.cursor.Close()
	sweep := &round{isSweep: true, pause: t.system.SweepPause, timer: time.NewTimer(t.system.SweepPause)}
	poll := &round{pause: pollPause, timer: time.NewTimer(pollPause)}
	for ctx.Err() == nil && t.watchErr == nil {
		if t.hasWork() {
			t.step()
		} else {
			t.sleep(ctx, sweep, poll)
		}
		t.readEvents()
		t.publish()
	}
}

func (t *Tracker) sleep(ctx context.Context, sweep, poll *round) {
	t.cursor.Close() // An open directory would delay the event of its removal.
	pollDue := poll.timer.C
	if len(t.polled) == 0 {
		pollDue = nil
	}
	select {
	case <-ctx.Done():
	case <-t.events.ready:
	case <-sweep.timer.C:
		t.advance(sweep)
	case <-pollDue:
		t.advance(poll)
	case <-t.auditDue:
		t.audit()
	case done := <-t.catchUps:
		t.readEvents()
		for d := range t.changed {
			t.scan(d, afterChange)
		}
		t.publish()
		close(done)
	}
}

func (t *Tracker) publish() {
	if !t.changes.Any() {
		return
	}
	t.published.put(func(all *Changes) {
		if len(all.Paths) > maxQueued {
			all.Paths, all.NeedsFull = nil, true
		}
		all.Paths = append(all.Paths, t.changes.Paths...)
		all.NeedsFull = all.NeedsFull || t.changes.NeedsFull
		all.Removing = all.Removing || t.changes.Removing
		all.Outdated = all.Outdated || t.changes.Outdated
	})
	t.changes = Changes{}
}
