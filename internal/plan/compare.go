package plan

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/work"
)

// This file decides whether a file and its copy are equal. They are if they are
// one file, if the record has these very versions of both, or if their bytes
// are read and found so. Times alone prove nothing.

// compareFiles lowers the node's op from Update to the least that is needed.
// The error is the source's: a copy that cannot be read is one to replace.
func (p *planner) compareFiles(w *work.Worker, v *visit, node *Node) (reason, error) {
	var files filePair
	defer files.close()
	if err := files.describe(w, v, node, p.willRead(node)); err != nil {
		return "", err
	}
	src, dst := &files.src, &files.dst
	switch {
	case files.dstErr != nil && errors.Is(files.dstErr, fs.ErrNotExist):
		node.Op = Create
		return isAbsent, nil
	case files.dstErr != nil || dst.Type != src.Type:
		return typeDiffers, nil
	case src.Size != dst.Size && !node.File.Transformed() && !src.SizeInDoubt():
		node.Size = src.Size
		return sizeDiffers, nil
	}
	copied := v.Copy(node.Name, dst)
	why, err := p.compareBytes(w, v, node, &files, copied)
	if err != nil || why == dataDiffers {
		return why, err
	}
	isAssumed := why == sameStamps
	if isAssumed {
		p.Record.Renew(copied)
	} else {
		p.Record.Claim(copied)
	}
	// An ACL that is set changes the ctime, so a quick comparison need not ask each file.
	if isAssumed && (src.Perm != dst.Perm || src.Changed.After(dst.Changed)) {
		src.Perm = node.File.Narrow(w, src.Perm)
	}
	wish := p.Attributes.Wish(src, dst)
	if why == sameData && p.Attributes.BarsACL(wish.Perm) {
		dst.ACL = fsys.ReadACL(files.copied, ".", dst.Perm)
	}
	gap := p.gap(wish, dst, v.Volume, copied.Path)
	switch {
	case gap.Mode:
		why = modeDiffers
	case gap.Owner:
		why = ownerDiffers
	case gap.Time:
		why, node.TimeOnly = timeDiffers, true
	default:
		node.Op = 0
		if why == sameData || why == sameInode {
			node.Remember(w, p.Record, src, copied)
		}
		return why, nil
	}
	node.Op, node.Old = Metadata, &Old{Source: *src, Dest: *dst, Assumed: isAssumed}
	return why, nil
}

// willRead reports whether the bytes of files of one size are sure to be read.
func (p *planner) willRead(node *Node) bool {
	nothingIsKnown := p.Compare != option.CompareQuick && p.Record.IsEmpty()
	return (p.Compare == option.CompareContent || nothingIsKnown) && !node.File.Transformed()
}

// compareBytes returns dataDiffers, or why the bytes are taken to be equal.
func (p *planner) compareBytes(w *work.Worker, v *visit, node *Node, files *filePair, copied record.Copy) (reason, error) {
	src, dst := &files.src, &files.dst
	if p.Compare != option.CompareContent && p.knows(w, node, src, copied) {
		return sameAsBefore, nil
	}
	isVerbatim := !node.File.Transformed()
	if isVerbatim && identity.SameFile(src, dst, v.Volume.IDs) {
		return sameInode, nil
	}
	hasStamps := isVerbatim && src.Size == dst.Size && !src.Modified.IsZero()
	if p.Compare == option.CompareQuick && hasStamps && isStoredAs(src.Modified, dst, v.Volume) {
		return sameStamps, nil
	}
	if err := p.Limits.admit(dst.Size); err != nil {
		return "", err
	}
	equal, err := files.sameBytes(w, v, node, func(bytes int64) error {
		p.Progress.Bytes.Add(bytes)
		return w.Err()
	})
	if !equal {
		return dataDiffers, err
	}
	return sameData, nil
}

// knows reports whether the record has a pair. The record holds the source's
// permissions less what its ACL denies, so trying each subset of them tells
// those too, without a call. They are put in src.
func (p *planner) knows(w *work.Worker, node *Node, src *fsys.Info, copied record.Copy) bool {
	perm := src.Perm
	for denied := fs.FileMode(0); denied <= 0o077; denied++ {
		if denied&^perm != 0 {
			continue
		}
		src.Perm = perm &^ denied
		pair, isRecordable := node.pair(src, copied)
		if isRecordable && p.Record.Knows(pair, func() fsys.VolumeCaps { return node.File.Volume(w, *src) }) {
			return true
		}
	}
	src.Perm = perm
	return false
}

// Copy describes a version of one of the directory's files to the record.
func (d *Dir) Copy(name string, info *fsys.Info) record.Copy {
	return record.Copy{Dir: d.Key, Path: d.Key.Text(name), Info: info, Volume: &d.Volume}
}

// Link is Copy for a link.
func (d *Dir) Link(name, target string) record.Copy {
	return record.Copy{Dir: d.Key, Path: d.Key.Text(name), Target: target}
}

// pair describes a file and its copy to the record, unless that may not hold them.
func (n *Node) pair(source *fsys.Info, copied record.Copy) (pair record.Pair, isRecordable bool) {
	digest, ok := n.File.Digest()
	// The bytes of a file that misreports its size change without its times.
	hasTrueSize := source.Size == copied.Info.Size || n.File.Transformed()
	return record.Pair{Source: source, Copy: copied, Recipe: digest.Number(uint64(source.Perm))}, ok && hasTrueSize
}

// Remember records that a version of the node's file and one of its copy hold the right bytes.
func (n *Node) Remember(w *work.Worker, in *record.Session, source *fsys.Info, copied record.Copy) {
	if pair, isRecordable := n.pair(source, copied); isRecordable {
		in.Learn(pair, func() fsys.VolumeCaps { return n.File.Volume(w, *source) })
	}
}
