package plan

import (
	"errors"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// reason is why an entry is written, or is not.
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
	node := Node{Name: want.Name, Type: want.Type, File: want.File, Op: Update}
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
	case p.TryReading || node.File.Transformed() || node.File.Checksummed():
		node.Size, err = node.File.Try(w)
	case needsSize && node.Size == 0:
		var info fsys.Info
		info, err = node.File.Stat(w)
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
	wanted, err := node.File.ReadLink(w)
	if err != nil {
		return "", err
	}
	found, err := w.Dest.ReadLink(v.Ref, node.Name)
	if err != nil || found != wanted {
		return linkDiffers, nil
	}
	p.Record.Claim(v.Link(node.Name, found))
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
