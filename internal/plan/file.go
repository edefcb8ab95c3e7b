package plan

import (
	"errors"
	"io/fs"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// reason is why an entry is written, or is not.
type reason string

const (
	isAbsent    reason = "it is not in the destination"
	typeDiffers reason = "the destination has another type of entry there"
	nameDiffers reason = "the destination spells its name in another way"
	sizeDiffers reason = "the sizes differ"
	dataDiffers reason = "the bytes differ"
	linkDiffers reason = "the links point to different places"
	modeDiffers reason = "only the mode differs"
	timeDiffers reason = "the bytes are equal, and only the time differs"
	isRight     reason = "it is already right"
	sameInode   reason = "both names are one file"
	sameStamps  reason = "size and time are equal, and the source has not changed since the copy was made"
	sameData    reason = "the bytes are equal"
)

var errLeftForLater = errors.New("left to a full plan")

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
		why, err = compareLinks(w, v, &node)
	default:
		why, err = p.compareFiles(w, v, &node)
	}
	if err == nil && node.Op&(Create|Update) != 0 && node.Type == fsys.File {
		err = p.measure(w, v, &node)
	}
	if err != nil {
		if errors.Is(err, errLeftForLater) {
			p.postponed.Add(1)
		} else {
			want.File.Fail(err)
		}
		return Node{}
	}
	if v.isTraced(want.Name) {
		p.Trace.record(v, node, want.File.Label(), string(why))
	}
	return node
}

// measure finds the size of a copy. A transformation is tried now, while its
// errors can still refuse the run.
func (p *planner) measure(w *work.Worker, v *visit, node *Node) error {
	if p.TryReading || node.File.Transformed() {
		size, err := node.File.Try(w)
		if err != nil {
			return err
		}
		node.Size = size
	} else if node.Size == 0 && (p.Measure || p.Limits.MaxFileSize > 0) {
		info, err := node.File.Stat(w)
		if err != nil {
			return err
		}
		node.Size = info.Size
	}
	return p.Limits.admit(node.Size)
}

func (l Limits) admit(size int64) error {
	if l.MaxFileSize > 0 && size > l.MaxFileSize {
		return errLeftForLater
	}
	return nil
}

// Here and in compareFiles, a copy that cannot be read is one to replace.
func compareLinks(w *work.Worker, v *visit, node *Node) (reason, error) {
	wanted, err := node.File.ReadLink(w)
	if err != nil {
		return "", err
	}
	if found, err := w.Dest.ReadLink(v.Ref, node.Name); err != nil || found != wanted {
		return linkDiffers, nil
	}
	node.Op = 0
	return isRight, nil
}

// compareFiles lowers the node's op from Update to the least that is needed.
func (p *planner) compareFiles(w *work.Worker, v *visit, node *Node) (reason, error) {
	transformed, byBytes := node.File.Transformed(), p.Compare == option.CompareContent || p.NoTimes
	var files filePair
	defer files.close()
	if err := files.describe(w, v, node, byBytes && !transformed); err != nil {
		return "", err
	}
	src, dst := files.src, files.dst
	switch {
	case errors.Is(files.dstErr, fs.ErrNotExist):
		node.Op = Create
		return isAbsent, nil
	case files.dstErr != nil || dst.Type != src.Type:
		return typeDiffers, nil
	case src.Size != dst.Size && !transformed:
		node.Size = src.Size
		return sizeDiffers, nil
	}
	times := readStamps(src, dst, v.Volume, time.Now)
	trusted := !byBytes && !transformed && (!src.Changed.IsZero() || src.ID.Device == ^uint64(0))
	why := sameData
	switch {
	case src.ID == dst.ID && !transformed:
		why, trusted = sameInode, false
	case trusted && times.proven:
		why = sameStamps
	default:
		if equal, err := files.sameBytes(w, v, node, p.Limits); !equal {
			return dataDiffers, err
		}
	}
	switch {
	case src.Perm != dst.Perm && !v.Volume.FixedModes:
		node.Op, why = Metadata, modeDiffers
	case !times.sameTime && !p.NoTimes:
		node.Op, node.TimeOnly, why = Metadata, true, timeDiffers
	case trusted && times.refreshable && !dst.Shared && !dst.Foreign:
		node.Op = Refresh
	default:
		node.Op = 0
		return why, nil
	}
	node.Old = &Old{Source: src, Dest: dst}
	return why, nil
}
