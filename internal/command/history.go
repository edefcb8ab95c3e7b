// Package command decides whether the user's command has to run, and tells it what
// has changed.
//
// What is remembered is that a command has succeeded, so a cache that is lost can only
// make it run again. Each destination has a change log, which every run keeps under the
// destination's lock. Each command has a note of the version of that log for which it
// last succeeded, which needs no lock.
package command

import (
	"iter"
	"sync"

	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
)

// Note is bytes that are remembered if that is possible. A *record.File is one.
type Note interface {
	// ReadNote returns nil if the note is missing or damaged.
	ReadNote() []byte
	WriteNote([]byte)
	Remove()
}

// Notes is where the history of one command in one destination is kept.
type Notes struct {
	// Log is shared by all jobs with that destination. Success is the command's own.
	Log, Success Note
}

// InMemory returns notes for a job that has no cache.
func InMemory() Notes { return Notes{Log: &memoryNote{}, Success: &memoryNote{}} }

// History is one job's view of the changes to a destination. It is for one goroutine at a time.
type History struct {
	notes Notes
	// command stands for the job's command, or is zero if it has none.
	command record.Hash
	// open is the log between Begin and End, if there is one and the run may change something.
	open *changeLog
	// isNewLog says that Begin has started the open log.
	isNewLog bool
	// written is the latest position that this job has given the log.
	written position
	// found is what the job's latest run left in the destination.
	found Tally
}

// NewHistory takes a hash that tells the job's command from others, or zero for no command.
func NewHistory(notes Notes, command record.Hash) *History {
	return &History{notes: notes, command: command}
}

// Plan is what Begin is told of a run.
type Plan struct {
	// Changed says that the run is to change more than times.
	Changed bool
	Changes iter.Seq[report.Change]
	// FoundChanged says that something which kept no log has changed the destination.
	FoundChanged bool
}

// Tally counts the entries of a destination after a run that saw all of it. It is zero after any other.
type Tally struct{ Given, Preserved int }

// hasLostSince reports whether an entry has gone from both the sources and the destination.
// If a run without the cache has deleted it, nothing else tells.
func (t Tally) hasLostSince(earlier Tally) bool {
	return t != Tally{} && t.Given < earlier.Given && t.Preserved <= earlier.Preserved
}

// Begin is called by every run that is applied, under the destination's lock and before
// its first change. From then on no command counts as done, even if the run is killed.
func (h *History) Begin(plan Plan) {
	h.open = nil
	if h.command == 0 && !plan.Changed && !plan.FoundChanged {
		return
	}
	log := decodeLog(h.notes.Log.ReadNote())
	h.isNewLog = log == nil
	if h.isNewLog && h.command == 0 {
		return // No command has succeeded here.
	}
	if h.isNewLog {
		log = newLog()
	}
	_, isReader := log.readers[h.command]
	hasGap := log.isUnfinished || plan.FoundChanged
	if isReader && !hasGap && !plan.Changed {
		return
	}

	if hasGap {
		log.noteGap()
	}
	if h.command != 0 {
		log.addReader(h.command, decodeSuccess(h.notes.Success.ReadNote()).position)
	}
	log.prune(h.command)
	if len(log.readers) == 0 {
		h.notes.Log.Remove()
		return
	}
	if !plan.Changed {
		h.write(log)
		return
	}
	// After a kill, all that the sources give stands in for the written paths. Nothing
	// could for the deleted ones, so those are noted ahead.
	ahead := log.clone()
	ahead.add(deletions(plan.Changes))
	ahead.isUnfinished = true
	h.write(ahead)
	log.version = ahead.version
	h.open = log
}

// End is called after the run's last change, still under the lock, with those that it made.
func (h *History) End(made iter.Seq[report.Change], found Tally) {
	h.found = found
	log := h.open
	if log == nil {
		return
	}
	h.open = nil
	if h.isNewLog {
		// No command has succeeded yet, so each gets all that the sources give anyway.
		log.add(deletions(made))
		log.completeSince = log.version
	} else {
		log.add(made)
	}
	h.write(log)
}

func (h *History) write(log *changeLog) {
	h.written = log.position
	h.notes.Log.WriteNote(log.encode())
}

// Pending returns what has happened since the job's command last succeeded.
func (h *History) Pending() *Pending {
	log := decodeLog(h.notes.Log.ReadNote())
	if log == nil || log.isBefore(h.written) { // The cache cannot be written.
		return &Pending{}
	}
	pending := &Pending{note: h.notes.Success, outcome: success{position: log.position, found: h.found}}
	since := log.readers[h.command]
	last := decodeSuccess(h.notes.Success.ReadNote())
	hasUnloggedLoss := last.position == log.position && h.found.hasLostSince(last.found)
	if last.logID == log.logID {
		since = last.version
		pending.isDone = since == log.version && !hasUnloggedLoss
		pending.isComplete = since >= log.completeSince && !log.isUnfinished && !hasUnloggedLoss
	}
	pending.changed, pending.deleted = log.pathsAfter(since)
	return pending
}

func deletions(changes iter.Seq[report.Change]) iter.Seq[report.Change] {
	return func(yield func(report.Change) bool) {
		for change := range changes {
			if change.Op == report.OpDelete && !yield(change) {
				return
			}
		}
	}
}

// memoryNote may be used by a command's goroutine and a watcher's at once.
type memoryNote struct {
	mu      sync.Mutex
	content []byte
}

func (n *memoryNote) ReadNote() []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.content
}

func (n *memoryNote) WriteNote(content []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.content = content
}

func (n *memoryNote) Remove() { n.WriteNote(nil) }
