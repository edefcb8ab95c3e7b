// Package notify finds out what has changed in the sources, and where that lands
// in the destination.
//
// It watches every directory in which something can be selected. No system sends
// an event for every change, so it also keeps a fingerprint of each directory, and
// slowly sweeps them all.
package notify

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/source"
)

// maxQueued bounds the events, and the paths, that wait to be looked at.
const maxQueued = 1 << 16

type Changes struct {
	// Paths are in the destination, and worth a look first.
	Paths []string
	// NeedsFull says that more may have changed than those.
	NeedsFull bool
	// Removing says that something was deleted, and so more may be about to be.
	Removing bool
	// Outdated says that the tracker may miss changes, and must be replaced.
	Outdated bool
	// Err is why there can be no more events.
	Err error
}

func (c *Changes) Any() bool { return len(c.Paths) > 0 || c.NeedsFull || c.Outdated || c.Err != nil }

// Tracker has a goroutine of its own, and attends to one directory at a time, so
// that a save never waits for the watches of a large tree that has just moved.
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
	changes  Changes
	tops     []*dir
	// watches lists, by real path, who has an interest in each directory.
	watches map[string][]*dir
	// unwatched has those of the paths that the notifier could not take.
	unwatched map[string]bool
	// toUnwatch and toWatch are the work that is still to be done, in that order.
	toUnwatch []string
	toWatch   []*dir
	// dirLeft says that a directory has gone, so the next to appear is probably that one.
	dirLeft bool
	// changed has the directories whose fingerprints are known to be out of date.
	changed map[*dir]bool
	// polled has the directories that cannot wait for the sweep, each with the time
	// until which it counts as recently changed.
	polled      map[*dir]time.Time
	entriesRead int
	// auditDue is nil unless a watch may have been lost.
	auditDue <-chan time.Time
}

// Start takes the tree over, and returns once the watches are in place.
func Start(ctx context.Context, tree *source.Tree, system System, logs Logs) (_ *Tracker, err error) {
	tree.Close() // Only its filters are needed, not its archives.
	t := &Tracker{
		events: newMailbox[[]fsnotify.Event](), published: newMailbox[Changes](),
		catchUps: make(chan chan struct{}), stopped: make(chan struct{}),
		system: system, tree: tree, logs: logs, cursor: fsys.Cursor{Capacity: 4},
		watches: map[string][]*dir{}, unwatched: map[string]bool{}, changed: map[*dir]bool{}, polled: map[*dir]time.Time{},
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
	if t.changes.Err != nil {
		t.cursor.Close()
		fsys.CloseQuietly(t.notifier)
		return nil, t.changes.Err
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
	for ctx.Err() == nil && t.changes.Err == nil {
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
			t.scan(d)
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
		all.Err = t.changes.Err
	})
	t.changes = Changes{Err: t.changes.Err}
}

func (t *Tracker) queueEvent(event fsnotify.Event) {
	t.events.put(func(queue *[]fsnotify.Event) {
		if n := len(*queue); n >= maxQueued {
			(*queue)[n-1] = Lost
		} else if n == 0 || (*queue)[n-1] != event {
			*queue = append(*queue, event)
		}
	})
}

func (t *Tracker) readEvents() {
	events := t.events.take()
	if len(events) > 0 {
		t.cursor.Close() // Its directories may have moved.
	}
	for _, event := range events {
		t.readEvent(filepath.Clean(event.Name), event.Op)
	}
}

func (t *Tracker) readEvent(path string, op fsnotify.Op) {
	switch {
	case op == Lost.Op:
		t.changes.Outdated = true
	case op == opRenew:
		for _, d := range t.watches[path] {
			t.renew(d)
		}
	case changesName(op) || !t.logs.Has(path):
		for _, d := range t.watches[path] {
			t.selfChanged(d, op)
		}
		for _, d := range slices.Clone(t.watches[filepath.Dir(path)]) {
			if t.entryChanged(d, filepath.Base(path), op) {
				t.noteChanged(d)
				t.changes.Removing = t.changes.Removing || op.Has(fsnotify.Remove)
			}
		}
	}
}

// changesName reports whether a name may lead to something else after an event.
func changesName(op fsnotify.Op) bool {
	return op.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename)
}

// selfChanged handles an event about a watched directory itself, if no parent's watch tells of that.
func (t *Tracker) selfChanged(d *dir, op fsnotify.Op) {
	switch {
	case !d.isTop():
	case op.Has(fsnotify.Rename | fsnotify.Remove):
		t.changes.Outdated = true
	case op.Has(fsnotify.Chmod) && d.file == "":
		t.changes.NeedsFull = true
		t.noteChanged(d)
	}
}

// entryChanged reports whether an event about a name matters. It does not trust what
// the event says has happened: it looks at what has the name now.
func (t *Tracker) entryChanged(d *dir, name string, op fsnotify.Op) (matters bool) {
	if d.file != "" {
		if name == d.file {
			t.markDirty(d.root, d.filters.Ref.PathOf(d.name), false)
		}
		return name == d.file
	}
	filters := t.filtersOf(d)
	if filters == nil {
		return false
	}
	isGitignore := name == source.GitignoreName && (t.tree.Gitignore || t.tree.Git)
	isRepository := name == gitDir && t.tree.Git && changesName(op)
	t.changes.Outdated = t.changes.Outdated || isGitignore || isRepository
	if op.Has(fsnotify.Remove | fsnotify.Rename) {
		matters = t.entryLeft(d, filters, name)
	}
	info, err := t.cursor.Stat(filters.Ref, name)
	if err != nil {
		t.changes.NeedsFull = t.changes.NeedsFull || !fsys.Absent(err)
		return matters || !fsys.Absent(err)
	}
	if op == fsnotify.Write && info.Type != fsys.File {
		return false // Windows says so of a directory, and kqueue of a link, for changes behind them.
	}
	step := filters.Step(fsys.Entry{Name: name, Type: info.Type})
	if !t.matters(d, &step) {
		return matters
	}
	if child := t.adopt(d, filters, &step, info.ID); child != nil {
		child.arrival = newArrival(t.dirLeft)
		t.dirLeft = false
	} else if op == fsnotify.Create && info.Type == fsys.Directory && d.children[name] != nil {
		return false // A listing has found it first, or kqueue announces it again.
	}
	t.markDirty(d.root, filters.Ref.PathOf(name), step.Type == fsys.Directory)
	return true
}

// entryLeft reports whether a name mattered, though no event says what kind of entry had it.
func (t *Tracker) entryLeft(d *dir, filters *source.Filters, name string) (mattered bool) {
	if t.dropChild(d, name) {
		return true
	}
	asFile := filters.Step(fsys.Entry{Name: name, Type: fsys.File})
	asDir := filters.Step(fsys.Entry{Name: name, Type: fsys.Directory})
	if !t.matters(d, &asFile) {
		return false
	}
	// A rule such as "out/" excludes it only if it was a directory, and then the fingerprint is as before.
	if !t.matters(d, &asDir) && !t.changed[d] && !t.scan(d) {
		return false
	}
	t.markDirty(d.root, filters.Ref.PathOf(name), false)
	return true
}

// markDirty notes where an entry that has changed lands in the destination.
func (t *Tracker) markDirty(root *source.Root, sourcePath string, isDir bool) {
	target, lands := root.Target(sourcePath, isDir)
	// Only a full pass can tell what an archive holds, or where the hook puts a file.
	if !lands || root.Unpack || t.tree.EachFile != nil {
		t.changes.NeedsFull = true
		return
	}
	t.changes.Paths = append(t.changes.Paths, target)
}

// mailbox gathers what one goroutine has for another, and never makes the sender wait.
type mailbox[T any] struct {
	ready   chan struct{}
	mu      sync.Mutex
	content T
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{ready: make(chan struct{}, 1)} }

func (m *mailbox[T]) put(addTo func(*T)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	addTo(&m.content)
	if len(m.ready) == 0 {
		m.ready <- struct{}{}
	}
}

func (m *mailbox[T]) take() (content T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.ready:
	default:
	}
	content, m.content = m.content, content
	return content
}
