package record

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// longestTick is that of FAT, the coarsest volume.
const longestTick = 2 * time.Second

// Pair is a version of a file, and one of its copy.
type Pair struct {
	Source, Copy *fsys.Info
	// Dir stands for the copy's directory.
	Dir Hash
	// Recipe stands for the copy's path and for whatever shapes its bytes.
	Recipe Hash
	// CopyVolume describes the volume of the copy.
	CopyVolume fsys.VolumeCaps
}

// isKnowable reports whether a pair has a fingerprint. Without change times, and
// so without true identities either, a file could be swapped for another unseen.
func (p Pair) isKnowable() bool { return !p.Source.Changed.IsZero() && !p.Copy.Changed.IsZero() }

func (p Pair) fingerprint() Hash {
	source := Hash(0).ID(p.Source.ID).version(p.Source)
	copied := p.Recipe.version(p.Copy)
	if p.CopyVolume.IDs != fsys.IDsNone {
		copied = copied.ID(p.Copy.ID)
	}
	return copied.Number(uint64(source)).inGroup(p.Dir)
}

// ID adds an identity.
func (h Hash) ID(id fsys.ID) Hash { return h.Number(id.Device).Number(id.Inode) }

func (h Hash) version(info *fsys.Info) Hash {
	return h.Number(uint64(info.Size)).Time(info.Modified).Time(info.Changed)
}

// Knows reports whether the pair is recorded as holding equal bytes.
func (s *Session) Knows(pair Pair) bool {
	return s != nil && pair.isKnowable() && s.Has(pair.fingerprint())
}

// Learn records that a pair holds equal bytes, but only if a further write to
// either would show. One within the same tick of a volume's clock would not.
func (s *Session) Learn(pair Pair, sourceVolume func() fsys.VolumeCaps) {
	if s == nil || !pair.isKnowable() {
		return
	}
	sourceAge := min(s.began.Sub(pair.Source.Changed), s.began.Sub(pair.Source.Modified))
	if sourceAge <= longestTick && sourceAge <= tickOf(pair.Source, sourceVolume()) {
		return
	}
	if s.began.Sub(pair.Copy.Modified) <= tickOf(pair.Copy, pair.CopyVolume) {
		return
	}
	s.add(pair.fingerprint(), pair.Copy.Changed)
}

// tickOf returns how long a file's times may stay the same while it is written.
// The change time is the witness, since no one can choose it.
func tickOf(info *fsys.Info, volume fsys.VolumeCaps) time.Duration {
	return max(volume.TimeStep, fsys.StepOf(info.Changed)) + ClockTick
}
