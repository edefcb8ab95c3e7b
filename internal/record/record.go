// Package record remembers which files are known to equal their copies, so that
// a run need not read them again.
//
// The record is a set of fingerprints, each of one version of a file and one of
// its copy. An entry vouches for those versions alone, so a record that is old,
// damaged or lost costs time, and never gives a wrong result.
package record

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxEntries bounds a record that only partial runs add to, since they drop nothing.
const maxEntries = 1 << 24

// Record is the fingerprints of one destination and its sources. It is safe for concurrent use.
type Record struct {
	mu sync.Mutex
	// file is nil if the record lives in memory only.
	file  *File
	known *set
	// exists says that some run has left the record, and unsaved that the file lags behind it.
	exists, unsaved bool
}

// Load reads a record. With a nil file, or one that cannot be used, it starts empty.
func Load(file *File) *Record {
	r := &Record{file: file, known: newSet(nil)}
	if file != nil {
		entries, state := file.read()
		r.known = newSet(entries)
		r.exists, r.unsaved = state != missing, state != sound
	}
	return r
}

// Exists reports whether an earlier run has left the record, sound or not.
func (r *Record) Exists() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.exists
}

// Session is one run's use of a record. A nil Session knows nothing, and notes nothing.
type Session struct {
	record *Record
	// began precedes every look that the run takes at a file.
	began time.Time
	known *set
	// met has a bit for each known entry that the run has asked about.
	met []atomic.Uint64

	mu    sync.Mutex
	added []Hash
	// newestCopy is the latest change time of a copy in added.
	newestCopy time.Time
}

// Begin starts a session.
func (r *Record) Begin() *Session {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return &Session{record: r, began: time.Now(), known: r.known, met: make([]atomic.Uint64, len(r.known.sorted)/64+1)}
}

// Has reports whether the record holds an entry, and keeps that for the next run.
func (s *Session) Has(entry Hash) bool {
	if s == nil {
		return false
	}
	i, found := s.known.find(entry)
	if found {
		s.met[i/64].Or(1 << (i % 64))
	}
	return found
}

// Add notes an entry.
func (s *Session) Add(entry Hash) { s.add(entry, time.Time{}) }

func (s *Session) add(entry Hash, copyChanged time.Time) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.added = append(s.added, entry)
	if copyChanged.After(s.newestCopy) {
		s.newestCopy = copyChanged
	}
}

// Commit takes the session's entries into the record. A session that saw the whole
// of both trees also drops the entries that it did not meet.
func (s *Session) Commit(sawAll bool) {
	if s == nil {
		return
	}
	r := s.record
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := r.known.sorted
	if sawAll || len(kept) > maxEntries {
		kept = s.metEntries()
	}
	if len(s.added) == 0 && len(kept) == len(r.known.sorted) {
		return
	}
	slices.Sort(s.added)
	entries := merge(kept, s.added)
	if !slices.Equal(entries, r.known.sorted) {
		r.known, r.unsaved = newSet(entries), true
	}
}

func (s *Session) metEntries() []Hash {
	isMet := func(i int) bool { return s.met[i/64].Load()&(1<<(i%64)) != 0 }
	all := s.known.sorted
	first := 0
	for first < len(all) && isMet(first) {
		first++
	}
	if first == len(all) {
		return all
	}
	met := append(make([]Hash, 0, len(all)), all[:first]...)
	for i := first; i < len(all); i++ {
		if isMet(i) {
			met = append(met, all[i])
		}
	}
	return met
}

// Save makes the record exist, and writes its file if it has changed. Failing to
// costs only time, so nothing is reported.
func (s *Session) Save() {
	if s == nil {
		return
	}
	r := s.record
	r.mu.Lock()
	defer r.mu.Unlock()
	r.exists = true
	if r.file == nil {
		return
	}
	if r.unsaved || !r.file.keepAlive() {
		r.unsaved = r.file.write(r.known.sorted) != nil
	}
	// Until the clock has moved on, an edit of a new copy that restored its time would not show.
	time.Sleep(min(ClockTick, ClockTick-time.Since(s.newestCopy)))
}

// IsEmpty reports whether the session started with nothing known.
func (s *Session) IsEmpty() bool { return s == nil || len(s.known.sorted) == 0 }
