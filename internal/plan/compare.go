package plan

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file decides whether a file and its copy are equal. They are if they are
// one file, if the record has these very versions of both, or if their bytes
// are read and found so. Times alone prove nothing.

type reason string

const (
	isAbsent     reason = "it is not in the destination"
	typeDiffers  reason = "the destination has another type of entry there"
	nameDiffers  reason = "the destination spells its name in another way"
	sizeDiffers  reason = "the sizes differ"
	dataDiffers  reason = "the bytes differ"
	linkDiffers  reason = "the links point to different places"
	modeDiffers  reason = "only the mode differs"
	ownerDiffers reason = "only the owner differs"
	timeDiffers  reason = "the bytes are equal, and only the time differs"
	isRight      reason = "it is already right"
	sameInode    reason = "both names are one file"
	sameAsBefore reason = "neither file has changed since their bytes were last known to be equal"
	sameStamps   reason = "size and time are equal, and a quick comparison looks no further"
	sameData     reason = "the bytes are equal"
)

var errPostponed = errors.New("left to a later plan")

func (p *planner) wantedFile(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) Node {
	node := Node{Name: want.Name, Type: want.Type, from: want.File.Origin(want.Name), Op: Update}
	var why reason
	var err error
	switch {
	case have.Type == fsys.Missing:
		node.Op, why = Create, isAbsent
	case have.Type != want.Type:
		why = typeDiffers
	case have.Name != want.Name:
		why = nameDiffers
	case want.Type == fsys.Symlink:
		why, err = p.compareLinks(w, v, &node)
	default:
		why, err = p.compareFiles(w, v, &node)
	}
	if err == nil && node.Op&(Create|Update) != 0 && node.Type == fsys.File {
		err = p.measure(w, &node)
	}
	if errors.Is(err, errPostponed) {
		p.postponed.Add(1)
		return Node{}
	}
	if err != nil {
		if w.Err() == nil {
			want.File.Fail(err)
		}
		return Node{}
	}
	if want.Type == fsys.Symlink && p.OnLink != nil {
		p.OnLink(v.Ref, want.Name, want.File)
	}
	if v.isTraced(want.Name) {
		p.Trace.record(v, node, want.File.Label(), string(why))
	}
	return node
}

// measure finds the size of a copy. A transformation, and an entry of an archive,
// is tried now, while its errors can still refuse the run.
func (p *planner) measure(w *work.Worker, node *Node) (err error) {
	needsSize := p.Measure || p.Limits.MaxFileSize > 0
	switch {
	case p.TryReading || node.File().Transformed() || node.File().Checksummed():
		node.Size, err = node.File().Try(w)
	case needsSize && node.Size == 0:
		var info fsys.Info
		info, err = node.File().Stat(w)
		node.Size = info.Size
	}
	if err != nil {
		return err
	}
	return p.Limits.admit(node.Size)
}

func (l Limits) admit(size int64) error {
	if l.MaxFileSize > 0 && size > l.MaxFileSize {
		return errPostponed
	}
	return nil
}

// compareLinks takes a copy that cannot be read for one to replace.
func (p *planner) compareLinks(w *work.Worker, v *visit, node *Node) (reason, error) {
	wanted, err := node.File().ReadLink(w)
	if err != nil {
		return "", err
	}
	found, err := w.Dest.ReadLink(v.Ref, node.Name)
	if err != nil || found != wanted {
		return linkDiffers, nil
	}
	p.Record.Claim(v.Link(node.Name, found), nil)
	if p.Attributes.Owner != (fsys.Owner{}) {
		link, err := w.Dest.Stat(v.Ref, node.Name)
		if err != nil {
			return linkDiffers, nil
		}
		if p.gap(Wish{Owner: p.Attributes.Owner}, &link, v.Volume, v.Key.Text(node.Name)).Any() {
			node.Op, node.Old = Metadata, &Old{Dest: link}
			return ownerDiffers, nil
		}
	}
	node.Op = 0
	return isRight, nil
}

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
	case src.Size != dst.Size && !node.File().Transformed() && !src.SizeInDoubt():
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
		p.Record.Claim(copied, v.Checksum(w, node.Name))
	}
	// An ACL that is set changes the ctime, so a quick comparison need not ask each file.
	if isAssumed && (src.Perm != dst.Perm || src.Changed.After(dst.Changed)) {
		src.Perm = node.File().Narrow(w, src.Perm)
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

func (p *planner) willRead(node *Node) bool {
	nothingIsKnown := p.Compare != option.CompareQuick && p.Record.IsEmpty()
	return (p.Compare == option.CompareContent || nothingIsKnown) && !node.File().Transformed()
}

// compareBytes returns dataDiffers, or why the bytes are taken to be equal.
func (p *planner) compareBytes(w *work.Worker, v *visit, node *Node, files *filePair, copied record.Copy) (reason, error) {
	src, dst := &files.src, &files.dst
	if p.Compare != option.CompareContent && p.knows(w, node, src, copied) {
		return sameAsBefore, nil
	}
	isVerbatim := !node.File().Transformed()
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
	equal, err := files.sameBytes(w, v, node, !p.sources.NoLeases, func(bytes int64) error {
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
		if isRecordable && p.Record.Knows(pair, func() fsys.VolumeCaps { return node.File().Volume(w, *src) }) {
			return true
		}
	}
	src.Perm = perm
	return false
}

// Copy describes a file of the directory to the record.
func (d *Dir) Copy(name string, info *fsys.Info) record.Copy {
	return record.Copy{Dir: d.Key, Path: d.Key.Text(name), Info: info, Volume: &d.Volume}
}

// Checksum lets the record read a file of the directory.
func (d *Dir) Checksum(w *work.Worker, name string) record.Checksum {
	return func() (uint32, error) { return w.Checksum(d.Ref, name) }
}

func (d *Dir) Link(name, target string) record.Copy {
	return record.Copy{Dir: d.Key, Path: d.Key.Text(name), Target: target}
}

// pair describes a file and its copy to the record, unless that may not hold them.
func (n *Node) pair(source *fsys.Info, copied record.Copy) (pair record.Pair, isRecordable bool) {
	digest, ok := n.File().Digest()
	// The bytes of a file that misreports its size change without its times.
	hasTrueSize := source.Size == copied.Info.Size || n.File().Transformed()
	return record.Pair{Source: source, Copy: copied, Recipe: digest.Number(uint64(source.Perm))}, ok && hasTrueSize
}

// Remember records that a version of the node's file and one of its copy hold the right bytes.
func (n *Node) Remember(w *work.Worker, in *record.Session, source *fsys.Info, copied record.Copy) {
	if pair, isRecordable := n.pair(source, copied); isRecordable {
		in.Learn(pair, func() fsys.VolumeCaps { return n.File().Volume(w, *source) })
	}
}

type filePair struct {
	src, dst fsys.Info
	dstErr   error
	// Each of these is set once that file is open.
	content source.Content
	copied  fsys.Reader
}

// describe looks at both files. If they are going to be read, it opens them and
// asks the handles, which spares each a second lookup of its name. The error is
// the source's.
func (f *filePair) describe(w *work.Worker, v *visit, node *Node, willRead bool) (err error) {
	if willRead {
		err = f.open(w, v, node)
		if err == nil && f.copied != nil {
			f.src = f.content.Source
			f.dst, f.dstErr = f.copied.Info()
			return nil
		}
	}
	f.src, err = node.File().Stat(w)
	if err == nil {
		f.dst, f.dstErr = w.Dest.Stat(v.Ref, node.Name)
	}
	return err
}

// open opens what is not open yet. A copy that cannot be opened is no error.
func (f *filePair) open(w *work.Worker, v *visit, node *Node) (err error) {
	if f.content.Reader == nil {
		f.content, err = node.File().Open(w)
		if err != nil {
			return err
		}
	}
	if f.copied == nil {
		if copied, err := w.Open(&w.Dest, v.Ref, node.Name); err == nil {
			f.copied = copied
		}
	}
	return nil
}

func (f *filePair) sameBytes(w *work.Worker, v *visit, node *Node, mayLease bool, meter fsys.Meter) (bool, error) {
	if err := f.open(w, v, node); err != nil || f.copied == nil {
		return false, err
	}
	f.src.Perm, f.src.MayBeMapped = f.content.Source.Perm, f.content.Source.MayBeMapped
	if f.content.Info.Size != f.dst.Size && !f.content.Info.SizeInDoubt() {
		return false, nil
	}
	f.dst.MayBeMapped = fsys.MayBeMapped(f.copied, &f.dst, &v.Volume, mayLease)
	return w.Copier.Equal(f.content.Reader, f.copied, meter), nil
}

func (f *filePair) close() {
	if f.content.Reader != nil {
		f.content.Close()
	}
	if f.copied != nil {
		fsys.CloseQuietly(f.copied)
	}
}
