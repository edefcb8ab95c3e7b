package plan

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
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
	path := v.Key.Text(node.Name)
	why, err := p.compareBytes(w, v, node, &files, path)
	if err != nil || why == dataDiffers {
		return why, err
	}
	gap := p.gap(p.Attributes.Wish(src, dst), dst, v.Volume, path)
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
			v.Remember(w, p.Record, node, src, dst)
		}
		return why, nil
	}
	node.Op, node.Old = Metadata, &Old{Source: *src, Dest: *dst, Assumed: why == sameStamps}
	return why, nil
}

// willRead reports whether the bytes of files of one size are sure to be read.
func (p *planner) willRead(node *Node) bool {
	nothingIsKnown := p.Compare != option.CompareQuick && p.Record.IsEmpty()
	return (p.Compare == option.CompareContent || nothingIsKnown) && !node.File.Transformed()
}

// compareBytes returns dataDiffers, or why the bytes are taken to be equal.
func (p *planner) compareBytes(w *work.Worker, v *visit, node *Node, files *filePair, path record.Hash) (reason, error) {
	src, dst := &files.src, &files.dst
	if p.Compare != option.CompareContent {
		pair, isRecordable := v.pair(node, src, dst, path)
		if isRecordable && p.Record.Knows(pair) {
			return sameAsBefore, nil
		}
	}
	isVerbatim := !node.File.Transformed()
	if isVerbatim && src.ID == dst.ID && v.Volume.IDs.Unique() {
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

// pair describes a file and its copy to the record, unless that may not hold them.
func (d *Dir) pair(node *Node, source, copied *fsys.Info, path record.Hash) (pair record.Pair, isRecordable bool) {
	digest, ok := node.File.Digest()
	// The bytes of a file that misreports its size change without its times.
	hasTrueSize := source.Size == copied.Size || node.File.Transformed()
	return record.Pair{Source: source, Copy: copied, Dir: d.Key, Recipe: path.Number(uint64(digest)), CopyVolume: d.Volume}, ok && hasTrueSize
}

// Remember records that a version of a node's file and one of its copy hold the right bytes.
func (d *Dir) Remember(w *work.Worker, in *record.Session, node *Node, source, copied *fsys.Info) {
	if pair, isRecordable := d.pair(node, source, copied, d.Key.Text(node.Name)); isRecordable {
		in.Learn(pair, func() fsys.VolumeCaps { return node.File.Volume(w, *source) })
	}
}
