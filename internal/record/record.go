// Package record remembers what earlier runs knew: which files equal their copies,
// so that a run need not read them again, and which copies are treesync's own, so
// that it need not save them.
//
// The record is a set of fingerprints, each of which vouches for certain versions
// of files alone. So one that is old, damaged or lost costs time and room in the
// trash, and never gives a wrong result.
package record

import (
	"crypto/rand"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

const (
	// maxEntries bounds a record that only partial runs add to, since they drop nothing.
	maxEntries = 1 << 24
	// spareEntries is how many entries that no run meets any more may pile up in a small record.
	spareEntries = 1 << 16
)

// Record is the fingerprints of one destination and its sources. One run at a time may use it.
type Record struct {
	// file is nil if the record lives in memory only.
	file  *File
	known *set
	boot  Hash
	// exists says that some run has left the record, and unsaved that the file lags behind it.
	exists, unsaved bool
}

// Load reads a record. With a nil file, or one that cannot be used, it starts empty.
func Load(file *File) *Record {
	boot, err := bootID()
	if err != nil {
		boot = rand.Text()
	}
	r := &Record{file: file, known: newSet(nil), boot: Hash(0).Text(boot)}
	if file != nil {
		entries := read[Hash](file)
		r.known, r.exists, r.unsaved = newSet(entries), file.Exists(), entries == nil
	}
	return r
}

// Exists reports whether an earlier run has left the record, sound or not.
func (r *Record) Exists() bool { return r.exists }

// Session is one run's use of a record.
type Session struct {
	record *Record
	// began precedes every look that the run takes at a file.
	began time.Time
	// writtenBack is the time before which all that was written has reached its device.
	writtenBack time.Time
	// isNewMount says that no run has used the record since the destination's volume was mounted.
	isNewMount   bool
	known        *set
	unrecordable atomic.Int64
	// met has a bit for each known entry that the run has asked about.
	met []atomic.Uint64

	mu    sync.Mutex
	added []Hash
	// newestCopy is the latest change time of a copy in added.
	newestCopy time.Time
}

func (r *Record) Begin(volume fsys.VolumeCaps) *Session {
	now := time.Now()
	s := &Session{
		record:      r,
		began:       now,
		writtenBack: now.Add(-fsys.WritebackTime),
		known:       r.known,
		met:         make([]atomic.Uint64, len(r.known.sorted)/64+1),
	}
	if volume.ChangeTime != fsys.ChangeTimeKept {
		s.isNewMount = !s.Has(s.mount(volume))
		s.Keep(s.mount(volume))
	}
	return s
}

// Has reports whether the record holds an entry, and keeps that for the next run.
func (s *Session) Has(entry Hash) bool {
	i, found := s.known.find(entry)
	if found {
		s.met[i/64].Or(1 << (i % 64))
	}
	return found
}

// ExpectCopies makes room for the entries of so many new copies, which spares a
// large run the memory of growing step by step.
func (s *Session) ExpectCopies(n int) { s.added = slices.Grow(s.added, 2*n) }

func (s *Session) Add(entry Hash) { s.add(entry, time.Time{}) }

// Keep notes an entry that the record is likely to have.
func (s *Session) Keep(entry Hash) {
	if !s.Has(entry) {
		s.Add(entry)
	}
}

func (s *Session) add(entry Hash, copyChanged time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.added = append(s.added, entry)
	if copyChanged.After(s.newestCopy) {
		s.newestCopy = copyChanged
	}
}

type Coverage uint8

const (
	// SawSome is for a run with a scope or a failure.
	SawSome Coverage = iota
	// SawSources is for one that has left stale entries, which may be earlier copies.
	SawSources
	SawAll
)

// Commit takes the session's entries into the record, and drops those that it did
// not meet if it would have met them.
func (s *Session) Commit(coverage Coverage) {
	r := s.record
	kept := r.known.sorted
	met := s.countMet()
	limits := [...]int{SawSome: maxEntries, SawSources: met + max(met, spareEntries), SawAll: met}
	if len(kept) > limits[coverage] {
		kept = s.metEntries(met)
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

func (s *Session) countMet() (count int) {
	for i := range s.met {
		count += bits.OnesCount64(s.met[i].Load())
	}
	return count
}

func (s *Session) metEntries(count int) []Hash {
	met := make([]Hash, 0, count)
	for i, entry := range s.known.sorted {
		if s.met[i/64].Load()&(1<<(i%64)) != 0 {
			met = append(met, entry)
		}
	}
	return met
}

// Save makes the record exist, and writes its file if it has changed. Failing to
// costs only time, so nothing is reported.
func (s *Session) Save() {
	r := s.record
	r.exists = true
	if r.file == nil {
		return
	}
	if r.unsaved || !r.file.KeepAlive() {
		r.unsaved = r.file.write(bytesOf(r.known.sorted)) != nil
	}
	// Until the clock has moved on, an edit of a new copy that restored its time would not show.
	time.Sleep(min(ClockTick, ClockTick-time.Since(s.newestCopy)))
}

func (s *Session) IsEmpty() bool { return len(s.known.sorted) == 0 }
