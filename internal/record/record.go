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
	// Forgets says that no later run will see what this one learns, so none of it is worth a read.
	Forgets bool
	// began is a reading of fsys.FileClock that precedes every look at a file.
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
	// newestCopy is the latest change time of a copy in added, if the next change could get the same.
	newestCopy time.Time
}

func (r *Record) Begin(volume fsys.VolumeCaps) *Session {
	now := fsys.FileClock()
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
	fsys.AwaitClock(s.newestCopy)
}

func (s *Session) IsEmpty() bool { return len(s.known.sorted) == 0 }

// Copy is a version of a file or link in the destination.
type Copy struct {
	// Dir stands for the path of its directory, and Path for its own.
	Dir, Path Hash
	Info      *fsys.Info
	// Target is the text of a link, whose Info is not needed.
	Target string
	Volume *fsys.VolumeCaps
	// Flushed says that the file is known to be on its device.
	Flushed bool
}

// fingerprint leaves out whatever another mount of the volume would show otherwise.
func (c Copy) fingerprint() Hash {
	if c.Target != "" {
		return c.Path.Text(c.Target).inGroup(c.Dir)
	}
	h := c.Path.Number(uint64(c.Info.Size)).Time(c.Info.Modified)
	if c.Volume.HasChangeTime(c.Info) {
		h = h.Time(c.Info.Changed)
	}
	if c.Volume.IDs == fsys.IDsStable {
		h = h.Number(c.Info.ID.Inode)
	}
	return h.inGroup(c.Dir)
}

// hidesEdits reports whether the copy could be edited and keep its fingerprint. The
// claim to such a copy also holds a checksum of its bytes.
func (c Copy) hidesEdits() bool {
	return c.Target == "" && (c.Volume.Maps == fsys.MapsHidden || c.Info.MayBeMapped)
}

// Checksum reads a copy, for the few claims that hold a checksum. Nil will do for a link.
type Checksum func() (uint32, error)

// Claim records that a sync has made a copy, or found it right, and so can make it again.
func (s *Session) Claim(c Copy, checksum Checksum) {
	if !c.hidesEdits() {
		s.Keep(c.fingerprint())
		return
	}
	if s.Forgets || s.Renew(c) {
		return
	}
	if sum, err := checksum(); err == nil {
		s.Add(c.fingerprint().withChecksum(sum))
	}
}

// Renew keeps the claim to a version of a copy for the next run, and reports whether there is one.
func (s *Session) Renew(c Copy) bool {
	entry := c.fingerprint()
	return s.Has(entry) || s.Has(s.known.withAnyChecksum(entry))
}

// Owns reports whether an earlier sync from these sources has claimed a copy. A copy
// from other sources is foreign, since this sync may have the wrong destination.
// It reads the file if the claim holds a checksum.
func (s *Session) Owns(c Copy, checksum Checksum) bool {
	entry := c.fingerprint()
	if s.known.has(entry) {
		return true
	}
	if c.Target != "" || !s.known.has(s.known.withAnyChecksum(entry)) {
		return false
	}
	sum, err := checksum()
	return err == nil && s.known.has(entry.withChecksum(sum))
}

type Pair struct {
	Source *fsys.Info
	Copy
	// Recipe stands for whatever shapes the copy's bytes.
	Recipe Hash
}

// isKnowable reports whether a pair has a fingerprint. Without change times, and
// so without true identities either, a file could be swapped for another unseen.
func (p Pair) isKnowable() bool { return !p.Source.Changed.IsZero() && !p.Info.Changed.IsZero() }

// fingerprint asks for the source's volume only in the rare case that it matters.
func (s *Session) fingerprint(p Pair, sourceVolume func() fsys.VolumeCaps) Hash {
	source := p.Recipe.ID(p.Source.ID).Version(p.Source)
	if p.Source.Changed.Nanosecond() == 0 {
		// An image can pin even change times, and the next image then shows the same ones.
		source = source.Number(uint64(s.mount(sourceVolume())))
	}
	copied := p.Path.Version(p.Info)
	if p.Volume.IDs != fsys.IDsNone {
		copied = copied.ID(p.Info.ID)
	}
	return copied.Number(uint64(source)).inGroup(p.Dir)
}

// mount stands for one mount of a volume, in one boot.
func (s *Session) mount(volume fsys.VolumeCaps) Hash { return s.record.boot.Number(volume.Mount) }

// forThisMount turns a pair's fingerprint into one that ends with the mount of its
// copy's volume. A power cut can leave a file with its size and times, but not its bytes.
func (s *Session) forThisMount(entry Hash, p Pair) Hash {
	return entry.Number(uint64(s.mount(*p.Volume))).inGroup(p.Dir)
}

func (s *Session) isWrittenBack(c Copy) bool {
	return c.Info.Changed.Before(s.writtenBack) && c.Volume.HasChangeTime(c.Info)
}

func (s *Session) Knows(p Pair, sourceVolume func() fsys.VolumeCaps) bool {
	if !p.isKnowable() {
		return false
	}
	lasting := s.fingerprint(p, sourceVolume)
	if !s.isWrittenBack(p.Copy) {
		return s.Has(s.forThisMount(lasting, p)) || s.Has(lasting)
	}
	if s.Has(lasting) {
		return true
	}
	isKnown := s.known.has(s.forThisMount(lasting, p))
	if isKnown {
		s.Add(lasting)
	}
	return isKnown
}

// Learn records that a pair holds equal bytes, but only if a further write to either would show.
func (s *Session) Learn(p Pair, sourceVolume func() fsys.VolumeCaps) {
	volume := sourceVolume()
	// Builds and archives pin whole seconds, so that two versions can have one date.
	copyIsAmbiguous := !p.Volume.HasChangeTime(p.Info) && p.Source.Modified.Nanosecond() == 0
	if !p.isKnowable() || !volume.ShowsWrites(p.Source) || copyIsAmbiguous || p.Volume.Maps == fsys.MapsHidden {
		s.unrecordable.Add(1)
		return
	}
	if !volume.ShowsNextChange(p.Source, s.began) || !p.Volume.ShowsNextWrite(p.Info, s.began) {
		return
	}
	entry := s.fingerprint(p, sourceVolume)
	if !p.Flushed && !s.isWrittenBack(p.Copy) && !s.predatesMount(p.Copy) {
		entry = s.forThisMount(entry, p)
	}
	if p.Volume.FineStamps {
		s.Add(entry)
	} else {
		s.add(entry, p.Info.Changed)
	}
}

// predatesMount reports whether a copy was made before its volume was mounted, so that
// its bytes have come from the device. Where there is no change time, nothing else tells.
func (s *Session) predatesMount(c Copy) bool {
	return s.isNewMount && !c.Volume.HasChangeTime(c.Info) && s.known.has(c.fingerprint())
}

// Unrecordable counts the pairs that every run will have to read, because of their volumes.
func (s *Session) Unrecordable() int { return int(s.unrecordable.Load()) }

func mountPointEntry(path string) Hash { return Hash(0).Text("mount point").Text(path) }

func (s *Session) NoteVolume(dest *fsys.Location) {
	for at := dest; len(at.Ancestors) > 0; at, _ = at.Parent() {
		if isMountPoint(at) {
			s.Keep(mountPointEntry(at.Path))
			return
		}
	}
}

// LostVolume returns where the destination's volume was mounted, if nothing is mounted there now.
func (s *Session) LostVolume(dest *fsys.Location) (mountPoint string) {
	for at := dest; len(at.Ancestors) > 0; at, _ = at.Parent() {
		if s.known.has(mountPointEntry(at.Path)) && !isMountPoint(at) {
			return at.Path
		}
	}
	return ""
}

func isMountPoint(at *fsys.Location) bool {
	parent, _ := at.Parent()
	return at.Exists() && at.Info.ID.Device != parent.Info.ID.Device
}
