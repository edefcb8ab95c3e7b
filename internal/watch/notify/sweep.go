package notify

import (
	"maps"
	"os"
	"slices"
	"time"
)

// This file finds the changes that send no event, by comparing fingerprints.

const (
	// pollPause is the least pause between two looks at a polled directory.
	pollPause = 250 * time.Millisecond
	// A round works for about a slice, and then rests many times as long, so that
	// it takes well under a hundredth of a core.
	slice       = 2 * time.Millisecond
	restPerWork = 250
	// maxEntryCost keeps a slice in which the process was suspended from earning hours of rest.
	maxEntryCost = 100 * time.Microsecond
	// auditDelay lets one audit cover many removed watches.
	auditDelay = 50 * time.Millisecond
)

// round is a slow walk, which starts again after a pause.
type round struct {
	// isSweep says that it covers all directories, and not just the polled ones.
	isSweep bool
	pause   time.Duration
	timer   *time.Timer
	todo    []*dir
}

// advance does the next slice of a round.
func (t *Tracker) advance(r *round) {
	began := time.Now()
	t.entriesRead = 0
	switch {
	case len(r.todo) > 0:
	case r.isSweep:
		t.audit()
		r.todo = slices.Clone(t.tops)
	default:
		r.todo = slices.Collect(maps.Keys(t.polled))
	}
	for hasTime := true; hasTime && len(r.todo) > 0; hasTime = time.Since(began) < slice {
		d := pop(&r.todo)
		t.check(d)
		if r.isSweep {
			r.todo = slices.AppendSeq(r.todo, maps.Values(d.children))
		}
	}
	rest := restPerWork * min(time.Since(began), time.Duration(t.entriesRead)*maxEntryCost)
	if len(r.todo) == 0 {
		rest = max(rest, r.pause)
	}
	r.timer.Reset(rest)
}

// check passes over a directory that is known to have changed, since a full pass is to come for it.
func (t *Tracker) check(d *dir) {
	t.entriesRead++
	if !t.changed[d] && t.scan(d, whileIdle) {
		t.renewWatch(d)
	}
}

// renewWatch is for a directory whose watch has missed a change, or is about to.
func (t *Tracker) renewWatch(d *dir) {
	t.changes.NeedsFull = true
	t.noteChanged(d)
	_ = t.notifier.Remove(d.path)
	t.watch(d.path)
	t.auditSoon()
}

// noteChanged also has the directory polled for a while, since what was just written may
// be written again without an event, through a map.
func (t *Tracker) noteChanged(d *dir) {
	if d.file != "" && d.parent != nil {
		t.noteChanged(d.parent) // The link may now lead to something of another kind.
	}
	if !d.isDropped {
		t.changed[d] = true
		t.polled[d] = time.Now().Add(t.system.Recent)
	}
}

func (t *Tracker) auditSoon() {
	if t.auditDue == nil {
		t.auditDue = time.After(auditDelay)
	}
}

// audit looks for a lost watch. One goes silently when its volume is unmounted. And if a
// directory is found at its new path before the event of its move is read, both paths
// share one watch, which goes with the old.
func (t *Tracker) audit() {
	t.auditDue = nil
	if len(t.old.paths) > 0 {
		t.old.areDue = true
		t.auditSoon() // When they have been removed.
		return
	}
	live := t.notifier.WatchList()
	if len(live) == len(t.watches)-len(t.unwatched) {
		return
	}
	slices.Sort(live)
	for path := range t.watches {
		if _, isLive := slices.BinarySearch(live, path); isLive || t.unwatched[path] {
			continue
		}
		if _, err := os.Lstat(path); err == nil { // Otherwise its event is on the way.
			t.changes.Outdated = true
			return
		}
	}
}
