package record

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// This file says what the entries of a record stand for, and when one may be made.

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

// Claim records that a sync has made a copy, or found it right, and so can make it again.
func (s *Session) Claim(c Copy) { s.Keep(c.fingerprint()) }

// Renew keeps the claim to a copy for the next run, if there is one.
func (s *Session) Renew(c Copy) { s.Has(c.fingerprint()) }

// Owns reports whether an earlier sync from these sources has claimed a copy. A copy
// from other sources is foreign, since this sync may have the wrong destination.
func (s *Session) Owns(c Copy) bool { return s.known.has(c.fingerprint()) }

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
	if !p.isKnowable() || !volume.ShowsWrites(p.Source) || copyIsAmbiguous {
		s.unrecordable.Add(1)
		return
	}
	sourceAge := min(s.began.Sub(p.Source.Changed), s.began.Sub(p.Source.Modified))
	sourceIsSettled := !p.Source.HasWriters && sourceAge > tickOf(p.Source, volume)
	copyIsSettled := s.began.Sub(p.Info.Modified) > tickOf(p.Info, *p.Volume)
	if !sourceIsSettled || !copyIsSettled {
		return
	}
	entry := s.fingerprint(p, sourceVolume)
	if !p.Flushed && !s.isWrittenBack(p.Copy) && !s.predatesMount(p.Copy) {
		entry = s.forThisMount(entry, p)
	}
	s.add(entry, p.Info.Changed)
}

// predatesMount reports whether a copy was made before its volume was mounted, so that
// its bytes have come from the device. Where there is no change time, nothing else tells.
func (s *Session) predatesMount(c Copy) bool {
	return s.isNewMount && !c.Volume.HasChangeTime(c.Info) && s.known.has(c.fingerprint())
}

// tickOf returns how long a file's times may stay the same while it is written.
// The change time is the witness, since no one can choose it.
func tickOf(info *fsys.Info, volume fsys.VolumeCaps) time.Duration {
	return max(volume.TimeStep, fsys.StepOf(info.Changed)) + ClockTick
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
