package pack

import (
	"errors"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
)

// This file has what the record knows of one version of the archive's file. Each fact
// is a pair, as that of a file and its copy is, and so falls under the same rules:
//
//   - for each file, the version of the source whose content the entry has;
//   - the layout: these very settings and compressors made the archive, so that an entry
//     can be carried over, and equal entries mean equal bytes;
//   - the listing: the names, modes, dates and link texts of all entries, so that an
//     archive can be known to be right without opening it.

// factsDir holds the layout and the listing. No entry lies in it.
var factsDir = newDirectory("/")

const (
	layoutName  = "layout"
	listingName = "listing"
)

// partOf describes an entry of an archive to the record as a copy, which changes whenever the archive's file does.
func partOf(archive *fsys.Location, dir *directory, base string) record.Copy {
	return record.Copy{Dir: dir.key, Path: dir.key.Text(base), Info: &archive.Info, Volume: &archive.Volume}
}

// versionOf returns the fingerprint of a source's file, with all that shapes its content. It is zero if a hook has a say.
func (p *Plan) versionOf(file source.File, info *fsys.Info, volume fsys.VolumeCaps) record.Hash {
	digest, ok := file.Digest()
	if !ok {
		return 0
	}
	return p.Record.VersionOf(info, digest, func() fsys.VolumeCaps { return volume })
}

// recordedVersion adds the mode, so that a file which the record knows need not be asked for its ACL.
func (e *entry) recordedVersion() record.Hash {
	if e.version == 0 {
		return 0
	}
	return e.version.Number(uint64(e.perm))
}

func (p *Plan) recordHolds(dir *directory, base string, version record.Hash) bool {
	return p.Archive.Exists() && !p.ReadsAll && p.Record.Holds(partOf(p.Archive, dir, base), version)
}

func (p *Plan) holds(e *entry) bool { return p.recordHolds(e.dir, e.base, e.recordedVersion()) }

func (p *Plan) holdsLayout() bool { return p.recordHolds(factsDir, layoutName, p.layout()) }

// isAllKnown reports whether the record vouches for every file, and for all else about the archive.
func (p *Plan) isAllKnown() bool {
	for _, e := range p.entries {
		if e.kind == fsys.File && !e.isKnown {
			return false
		}
	}
	return p.holdsLayout() && p.recordHolds(factsDir, listingName, p.listing())
}

func (p *Plan) listing() record.Hash {
	var h record.Hash
	for _, e := range p.entries {
		h = h.Number(uint64(e.dir.key)).Text(e.base).Text(e.linkText()).Number(uint64(e.kind)<<32 | uint64(e.perm)).Number(uint64(e.modified))
	}
	return h.Number(uint64(len(p.entries)))
}

// Remember tells the record that a version of the archive's file holds the plan's
// entries: the one that Write has made, or the old one if that is right.
func (p *Plan) Remember(archive *fsys.Location) {
	if p.Record.Forgets || (archive == p.Archive && p.isRecorded) {
		return
	}
	claim := func(dir *directory, base string, version record.Hash) {
		// A copy that would need a checksum is not worth a claim here.
		noChecksum := func(int64) (uint32, error) { return 0, errors.ErrUnsupported }
		p.Record.Claim(partOf(archive, dir, base), record.Content{Version: version, IsSettled: true}, noChecksum)
	}
	p.Record.ExpectCopies(len(p.entries) + 2)
	claim(factsDir, layoutName, p.layout())
	claim(factsDir, listingName, p.listing())
	for _, e := range p.entries {
		if e.isSettled && e.version != 0 {
			claim(e.dir, e.base, e.recordedVersion())
		}
	}
}
