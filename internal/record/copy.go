package record

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// This file decides what the record may say of a copy: that it is our own, and that it
// holds the bytes of some version of a source.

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

// key leaves out whatever another mount of the volume would show otherwise.
func (c *Copy) key() entry {
	if c.Target != "" {
		return keyOf(c.Dir, c.Path.Text(c.Target))
	}
	h := c.Path.Number(uint64(c.Info.Size)).Time(c.Info.Modified)
	if c.Volume.HasChangeTime(c.Info) {
		h = h.Time(c.Info.Changed)
	}
	if c.Volume.IDs == fsys.IDsStable {
		h = h.Number(c.Info.ID.Inode)
	}
	return keyOf(c.Dir, h)
}

// hidesEdits reports whether the copy could be edited and keep its key. The claim to
// such a copy also holds a checksum of its bytes.
func (c *Copy) hidesEdits() bool {
	return c.Target == "" && (c.Volume.Maps == fsys.MapsHidden || c.Info.MayBeMapped)
}

// Checksum reads a copy of some size, for the few claims that hold a checksum. Nil will do for a link.
type Checksum func(size int64) (uint32, error)

// Content stands for the bytes that a copy should hold.
type Content struct {
	// Version is the fingerprint of their source, and of all that shapes them. It is zero if there is none.
	Version Hash
	// IsSettled says that a further write to the source would change Version, so that it may be recorded.
	IsSettled bool
	// MayRecur says that the next version could get the same modification time: builds and archives pin whole seconds.
	MayRecur bool
}

// VersionOf returns the fingerprint of a source's file, or zero. Without change times, and so
// without true identities either, a file could be swapped for another unseen. The volume is
// asked for only in the rare case that it matters.
func (s *Session) VersionOf(source *fsys.Info, recipe Hash, volume func() fsys.VolumeCaps) Hash {
	if source.Changed.IsZero() {
		return 0
	}
	version := recipe.ID(source.ID).Version(source)
	if source.Changed.Nanosecond() == 0 {
		// An image can pin even change times, and the next image then shows the same ones.
		version = version.Number(uint64(s.mount(volume())))
	}
	return version
}

// ContentOf describes a source's file whose bytes the run has read.
func (s *Session) ContentOf(source *fsys.Info, recipe Hash, volume fsys.VolumeCaps) Content {
	if source.Changed.IsZero() || !volume.ShowsWrites(source) {
		s.unrecordable.Add(1)
		return Content{}
	}
	return Content{
		Version:   s.VersionOf(source, recipe, func() fsys.VolumeCaps { return volume }),
		IsSettled: volume.ShowsNextChange(source, s.began),
		MayRecur:  source.Modified.Nanosecond() == 0,
	}
}

// mount stands for one mount of a volume, in one boot.
func (s *Session) mount(volume fsys.VolumeCaps) Hash { return s.boot().Number(volume.Mount) }

// pairOf returns the value that says, for good, that a copy holds a version of a source.
func pairOf(c *Copy, version Hash) Hash {
	pair := version.Version(c.Info)
	if c.Volume.IDs != fsys.IDsNone {
		pair = pair.ID(c.Info.ID)
	}
	return pair
}

// forThisMount turns a pair into one that ends with the mount of its copy's volume. A
// power cut can leave a file with its size and times, but not its bytes.
func (s *Session) forThisMount(pair Hash, c *Copy) Hash {
	return pair.Number(uint64(s.mount(*c.Volume)))
}

func (s *Session) isWrittenBack(c *Copy) bool {
	return c.Info.Changed.Before(s.writtenBack) && c.Volume.HasChangeTime(c.Info)
}

// Holds reports whether a file is known to hold the bytes of a version of a source. It is then an own copy too.
func (s *Session) Holds(c Copy, version Hash) bool {
	if version == 0 || c.Info.Changed.IsZero() {
		return false
	}
	key := c.key()
	known, found := s.known.find(key, false)
	if !found || known.kind() != paired {
		return false
	}
	pair := pairOf(&c, version)
	lasting := key.with(paired, pair)
	if known != lasting && known != key.with(paired, s.forThisMount(pair, &c)) {
		return false
	}
	s.known.find(key, true)
	if known != lasting && s.isWrittenBack(&c) {
		s.add(lasting, time.Time{})
	}
	return true
}

// Claim records that a sync has made a copy, or found it right, so that it is our own. It
// also records that a file holds the content, if a further write to either side would show.
func (s *Session) Claim(c Copy, content Content, checksum Checksum) {
	if s.Forgets {
		return
	}
	key := c.key()
	known, found := s.known.find(key, true)
	switch {
	case s.mayPair(&c, content):
		s.addPair(&c, key, content.Version, found)
	case found && (c.hidesEdits() || known.kind() != checksummed):
	case !c.hidesEdits():
		s.add(key, time.Time{})
	default:
		if sum, err := checksum(c.Info.Size); err == nil {
			s.add(key.with(checksummed, Hash(sum)), time.Time{})
		}
	}
}

func (s *Session) mayPair(c *Copy, content Content) bool {
	if content.Version == 0 {
		return false
	}
	isAmbiguous := content.MayRecur && !c.Volume.HasChangeTime(c.Info)
	if c.Info.Changed.IsZero() || isAmbiguous || c.Volume.Maps == fsys.MapsHidden {
		s.unrecordable.Add(1)
		return false
	}
	return content.IsSettled && c.Volume.ShowsNextWrite(c.Info, s.began)
}

// addPair is told by wasOwn whether an earlier run has claimed this version of the copy.
func (s *Session) addPair(c *Copy, key entry, version Hash, wasOwn bool) {
	pair := pairOf(c, version)
	// A copy from before its volume was mounted has come from the device. Where there is no
	// change time, nothing else tells that it has been written back.
	predatesMount := wasOwn && s.isNewMount && !c.Volume.HasChangeTime(c.Info)
	if !c.Flushed && !s.isWrittenBack(c) && !predatesMount {
		pair = s.forThisMount(pair, c)
	}
	var changed time.Time
	if !c.Volume.FineStamps {
		changed = c.Info.Changed
	}
	s.add(key.with(paired, pair), changed)
}

// Adopt is Claim for a copy that was there before the run, and was found right.
func (s *Session) Adopt(c Copy, content Content, checksum Checksum) {
	if _, found := s.known.find(c.key(), true); !found {
		s.adopted.Add(1)
	}
	s.Claim(c, content, checksum)
}

// Renew keeps the claim to a version of a copy that is taken to be right, if there is one.
func (s *Session) Renew(c Copy) { s.known.find(c.key(), true) }

// Adopted counts the copies that were found right, although no recorded run
// had made them. Something else has then changed the destination.
func (s *Session) Adopted() int { return int(s.adopted.Load()) }

// Forget drops what is known of a version of a copy that is no longer there.
func (s *Session) Forget(c Copy) {
	if c.Target == "" { // A link's key recurs if the same link is made again.
		s.add(c.key().with(erased, 0), time.Time{})
	}
}

// Owns reports whether an earlier run has claimed this version of a copy, from whatever
// source. It reads the file if the claim holds a checksum; with a nil checksum it goes by the times.
func (s *Session) Owns(c Copy, checksum Checksum) bool {
	key := c.key()
	known, found := s.known.find(key, false)
	if !found || known.kind() != checksummed || checksum == nil {
		return found
	}
	sum, err := checksum(c.Info.Size)
	return err == nil && known == key.with(checksummed, Hash(sum))
}

// Unrecordable counts the pairs that every run will have to read, because of their volumes.
func (s *Session) Unrecordable() int { return int(s.unrecordable.Load()) }
