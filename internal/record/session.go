package record

import (
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

const (
	// maxEntries bounds a record in which unused entries pile up, since no run sees their directories.
	maxEntries = 1 << 24
	// maxFacts is how many facts are kept although no run has asked about them lately.
	maxFacts = 1 << 13
)

// factsDir stands where a fact, which belongs to no directory, needs one.
var factsDir = Hash(0).Text("/facts")

// Session is one run's use of a record. It is safe for concurrent use, and must be closed.
type Session struct {
	// Forgets says that no later run will see what this one learns, so none of it is kept.
	Forgets bool

	record *Record
	// stored is nil unless the record has a sound file.
	stored *stored
	known  table
	// began is a reading of fsys.FileClock that precedes every look at a file.
	began time.Time
	// writtenBack is the time before which all that was written has reached its device.
	writtenBack time.Time
	// boot stands for this boot of the system.
	boot func() Hash
	// isNewMount says that no run has used the record since the destination's volume was mounted.
	isNewMount   bool
	unrecordable atomic.Int64
	adopted      atomic.Int64

	mu sync.Mutex
	// added has what the run has learnt, and the erasures of what it has removed.
	added []entry
	// seenDirs has the directories of which every own copy that stays has been used or added.
	seenDirs []dirTag
	// newestCopy is the latest change time of a paired copy in added, if its next change could get the same.
	newestCopy time.Time
}

// Extent is how much of a record a run will ask about.
type Extent uint8

const (
	// Most reads the record at once, and lets the run drop what is out of date.
	Most Extent = iota
	// Few reads only what is asked about.
	Few
)

// Begin starts a run on a destination that lies on a volume.
func (r *Record) Begin(volume fsys.VolumeCaps, extent Extent) *Session {
	now := fsys.FileClock()
	s := &Session{record: r, began: now, writtenBack: now.Add(-fsys.WritebackTime), boot: thisBoot}
	s.load(extent)
	if volume.ChangeTime != fsys.ChangeTimeKept && !s.IsEmpty() {
		s.isNewMount = !s.Has(s.mount(volume))
	}
	return s
}

// NoteMount lets later runs tell whether the destination's volume has been mounted anew.
func (s *Session) NoteMount(volume fsys.VolumeCaps) {
	if volume.ChangeTime != fsys.ChangeTimeKept {
		s.Keep(s.mount(volume))
	}
}

// thisBoot is asked for once, since no process outlives it.
var thisBoot = sync.OnceValue(func() Hash {
	boot, err := bootID()
	if err != nil {
		boot = rand.Text() // Nothing is then vouched for that a boot could have lost.
	}
	return Hash(0).Text(boot)
})

func (s *Session) load(extent Extent) {
	entries := s.record.memory
	if s.record.File != nil {
		s.stored = s.record.File.open()
	}
	if s.stored != nil && extent == Few {
		s.known = &pagedTable{file: s.stored.file, count: s.stored.count, recent: s.stored.journal, pages: map[int][]entry{}}
		return
	}
	if s.stored != nil {
		var isSound bool
		if entries, isSound = s.stored.readAll(); !isSound {
			s.Close()
		}
	}
	s.known = newWholeTable(entries)
}

// Close ends the session. It may be called more than once.
func (s *Session) Close() {
	s.stored.close()
	s.stored = nil
}

// Began returns a reading of fsys.FileClock that precedes every look at a file.
func (s *Session) Began() time.Time { return s.began }

// IsEmpty reports whether earlier runs have left nothing.
func (s *Session) IsEmpty() bool { return s.known.isEmpty() }

// Has reports whether the record holds a fact.
func (s *Session) Has(fact Hash) bool { return s.HasIn(factsDir, fact) }

// Keep adds a fact. It outlasts runs that do not ask about it, unless there are thousands.
func (s *Session) Keep(fact Hash) { s.KeepIn(factsDir, fact) }

// HasIn is Has for a fact about an entry of a directory.
func (s *Session) HasIn(dir, fact Hash) bool {
	_, found := s.known.find(keyOf(dir, fact), true)
	return found
}

// KeepIn adds a fact that lasts until a run sees all of its directory, and does not ask about it.
func (s *Session) KeepIn(dir, fact Hash) {
	if !s.HasIn(dir, fact) {
		s.add(keyOf(dir, fact), time.Time{})
	}
}

// ExpectCopies makes room for the entries of so many new copies, which spares a
// large run the memory of growing step by step.
func (s *Session) ExpectCopies(n int) {
	if !s.Forgets {
		s.added = slices.Grow(s.added, n)
	}
}

func (s *Session) add(e entry, copyChanged time.Time) {
	if s.Forgets {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.added = append(s.added, e)
	if copyChanged.After(s.newestCopy) {
		s.newestCopy = copyChanged
	}
}

// SawAllIn says that the run has a plan for every file and link of a directory, and leaves no stale one.
func (s *Session) SawAllIn(dir Hash) {
	if s.Forgets || s.IsEmpty() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seenDirs = append(s.seenDirs, tagOf(dir))
}

// Coverage is how much of the destination a run has put right.
type Coverage uint8

const (
	// SawSome is for a run that failed, or left some of its plan undone.
	SawSome Coverage = iota
	// SawDirs is for one that did all that it planned, and so all of each directory that SawAllIn named.
	SawDirs
	// SawAll is for one that also saw every directory, and kept nothing stale.
	SawAll
)

// Commit puts what the run has learnt into the record, and drops the entries that it would
// have used if they were still true. It writes only what has changed, and closes the session.
func (s *Session) Commit(coverage Coverage) {
	defer s.Close()
	whole, isWhole := s.known.(*wholeTable)
	if !isWhole {
		s.dropUnsettledPairs()
	}
	changes := slices.DeleteFunc(mostTellingOfEach(s.added), s.isKnown)
	var kept []entry
	if isWhole {
		kept, changes = s.dropOutdated(whole, coverage, changes)
	}
	s.store(kept, changes)
	if isWhole {
		// Until the clock has moved on, an edit of a new copy that restored its time would not show.
		fsys.AwaitClock(s.newestCopy)
	}
}

// dropUnsettledPairs spares a small run the wait for the clock, at the price of reading
// its new copies once more. They stay own copies.
func (s *Session) dropUnsettledPairs() {
	if s.newestCopy.IsZero() || fsys.FileClock().After(s.newestCopy) {
		return
	}
	for i, e := range s.added {
		if e.kind() == paired {
			s.added[i] = e.key()
		}
	}
}

// isKnown reports whether a change would leave the record as it is.
func (s *Session) isKnown(change entry) bool {
	known, found := s.known.find(change.key(), change.kind() != erased)
	if change.kind() == erased {
		return !found
	}
	return found && known == change
}

// dropOutdated returns the entries to go on from, and the changes to make to them. A few
// outdated entries become erasures among the changes. Many are left out of the entries.
func (s *Session) dropOutdated(table *wholeTable, coverage Coverage, changes []entry) (kept, _ []entry) {
	isOutdated := s.outdatedTest(table, coverage)
	var erasures []entry
	for i, e := range table.sorted {
		if !isOutdated(i) {
			continue
		}
		erasures = append(erasures, e.with(erased, 0))
		if len(erasures) > maxJournal {
			break
		}
	}
	if len(erasures) == 0 {
		return table.sorted, changes
	}
	if len(erasures) <= maxJournal {
		return table.sorted, mostTellingOfEach(append(changes, erasures...))
	}
	s.Close() // The file cannot be appended to.
	kept = table.sorted[:0]
	for i, e := range table.sorted {
		if !isOutdated(i) {
			kept = append(kept, e)
		}
	}
	return kept, changes
}

// outdatedTest returns a function that tells, by its index, whether an entry can go.
func (s *Session) outdatedTest(table *wholeTable, coverage Coverage) func(i int) bool {
	slices.Sort(s.seenDirs)
	facts := tagOf(factsDir)
	firstFact := search(table.sorted, entry{high: uint64(facts) << 32})
	hasManyFacts := firstFact+maxFacts < len(table.sorted) && table.sorted[firstFact+maxFacts].dir() == facts
	dropsAll := coverage == SawAll || len(table.sorted) > maxEntries
	return func(i int) bool {
		if table.isUsed(i) {
			return false
		}
		dir := table.sorted[i].dir()
		if dir == facts {
			return hasManyFacts && coverage != SawSome
		}
		_, isSeen := slices.BinarySearch(s.seenDirs, dir)
		return dropsAll || (isSeen && coverage == SawDirs)
	}
}

// store makes the changes last. Unless the table is whole, entries is nil.
func (s *Session) store(entries, changes []entry) {
	file := s.record.File
	_, isWhole := s.known.(*wholeTable)
	if file == nil {
		s.record.memory = merge(entries, changes)
		return
	}
	if isWhole {
		defer file.sweep()
	}
	if s.stored != nil && len(changes) == 0 {
		file.markUsed(s.stored.info)
		return
	}
	fitsJournal := s.stored != nil && len(s.stored.journal)+len(changes) <= maxJournal
	if fitsJournal && file.appendToJournal(changes) == nil {
		return
	}
	if !isWhole {
		entries, _ = s.stored.readAll()
	}
	s.Close() // Windows replaces no open file.
	entries = merge(entries, changes)
	if file.writeEntries(entries) != nil {
		s.record.File, s.record.memory = nil, entries
	}
}
