package plan

import (
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
)

// This file decides, from facts alone, whether a file and its copy are equal. They are if
// they are one file, if the record has these very versions of both, or if their bytes
// are read and found so. Times alone prove nothing.

// finding is how an entry of the destination relates to the one that is wanted.
type finding uint8

const (
	// mustRead is no finding yet: only the bytes can tell.
	mustRead finding = iota
	isAbsent

	typeDiffers
	nameDiffers
	sizeDiffers
	bytesDiffer
	linkDiffers

	modeDiffers
	ownerDiffers
	timeDiffers

	isRight
	sameFile
	sameAsRecorded
	sameStamps
	sameBytes
)

// op returns what must be done about a finding.
func (f finding) op() Op {
	switch {
	case f == isAbsent:
		return Create
	case f <= linkDiffers:
		return Update
	case f <= timeDiffers:
		return Metadata
	}
	return 0
}

// String words the finding for an explanation.
func (f finding) String() string {
	return [...]string{
		isAbsent:       "it is not in the destination",
		typeDiffers:    "the destination has another type of entry there",
		nameDiffers:    "the destination spells its name in another way",
		sizeDiffers:    "the sizes differ",
		bytesDiffer:    "the bytes differ",
		linkDiffers:    "the links point to different places",
		modeDiffers:    "only the mode differs",
		ownerDiffers:   "only the owner differs",
		timeDiffers:    "the bytes are equal, and only the time differs",
		isRight:        "it is already right",
		sameFile:       "both names are one file",
		sameAsRecorded: "neither file has changed since their bytes were last known to be equal",
		sameStamps:     "size and time are equal, and a quick comparison looks no further",
		sameBytes:      "the bytes are equal",
	}[f]
}

// fileFacts is what is known of a file and its copy before either is read.
type fileFacts struct {
	source, copy *fsys.Info
	// volume is the copy's.
	volume  *fsys.VolumeCaps
	compare option.Compare
	// isTransformed says that the copy is not meant to have the source's bytes.
	isTransformed bool
	// isRecorded says that the record has these versions of both as equal.
	isRecorded bool
}

// judge returns what the facts say of the bytes.
func (f fileFacts) judge() finding {
	isVerbatim := !f.isTransformed
	hasSameSize := f.source.Size == f.copy.Size
	switch {
	case f.copy.Type == fsys.Missing:
		return isAbsent
	case f.copy.Type != f.source.Type:
		return typeDiffers
	case isVerbatim && !hasSameSize && !f.source.SizeInDoubt():
		return sizeDiffers
	case f.isRecorded && f.compare != option.CompareContent:
		return sameAsRecorded
	case isVerbatim && identity.SameFile(f.source, f.copy, f.volume.IDs):
		return sameFile
	case isVerbatim && hasSameSize && f.compare == option.CompareQuick && f.hasSameTime():
		return sameStamps
	}
	return mustRead
}

func (f fileFacts) hasSameTime() bool {
	return !f.source.Modified.IsZero() && isStoredAs(f.source.Modified, f.copy, *f.volume)
}

// withMetadata returns the finding for an entry whose content is right, given how its metadata differs.
func (f finding) withMetadata(diff MetaDiff) finding {
	switch {
	case diff.Mode:
		return modeDiffers
	case diff.Owner:
		return ownerDiffers
	case diff.Time:
		return timeDiffers
	}
	return f
}
