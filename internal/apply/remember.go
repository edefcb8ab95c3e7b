package apply

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/work"
)

// This file notes what has been done: in the outcomes, in the record, and in the trash's list.

// markDone notes that a node's change has been made. Written is nil unless it is a file
// or link that has been looked at since.
func (a *applier) markDone(dir *plan.Dir, node *plan.Node, written *record.Copy) {
	a.outcomes.set(node, done)
	if node.Op&plan.Visible == 0 {
		return
	}
	if node != &a.plan.Top {
		a.Progress.Entries.Add(1)
	}
	a.list(dir, node, written)
}

func (a *applier) list(dir *plan.Dir, node *plan.Node, written *record.Copy) {
	switch {
	case a.Saver == nil:
	case a.burst == nil:
		a.Saver.NoteDone(dir, node, written)
	default:
		a.burst.onSuccess(func(*work.Worker) { a.Saver.NoteDone(dir, node, written) })
	}
}

// markPlaced is markDone for a draft that has got its name.
func (a *applier) markPlaced(w *work.Worker, d *draft) {
	dir, node := d.into.dir, d.node
	if node.Dir != nil || a.outcomes.has(node, linked) {
		a.markDone(dir, node, nil)
		return
	}
	written := a.lookAtPlaced(w, d)
	isMetadata := a.opOf(node) == plan.Metadata
	if isMetadata && written != nil && written.Info != nil && hasSameMetadata(written.Info, &d.old) {
		a.outcomes.unchanged.Add(1)
		return
	}
	if !isMetadata {
		a.outcomes.setSize(node, d.size)
	} else if node.TimeOnly {
		a.outcomes.set(node, timeOnly)
	}
	a.markDone(dir, node, written)
}

// lookAtPlaced tells the record what the volume has stored of a file or link. Renaming
// it has changed its ctime. It returns nil if nobody needs to know, or it has gone. After a
// fault it describes what was asked for, so that the trash's list has that much.
func (a *applier) lookAtPlaced(w *work.Worker, d *draft) *record.Copy {
	t, node := d.into, d.node
	nobodyAsks := a.Record.Forgets && a.Saver == nil && a.OnBuilt == nil && d.old.Type == fsys.Missing
	if nobodyAsks {
		return nil
	}
	if node.Type == fsys.Symlink {
		return a.lookAtLink(w, d)
	}
	got, err := w.Dest.Stat(t.ref, node.Name)
	if fsys.IsFault(err) {
		return &record.Copy{Info: &fsys.Info{Size: d.size, Modified: d.wanted.Modified, Perm: d.wanted.Perm}}
	}
	if err != nil || got.Type != node.Type {
		return nil
	}
	hasNewOwner := d.old.Type == fsys.File && got.Owner != d.old.Owner
	if hasNewOwner && d.wanted.Owner == (fsys.Owner{}) && node.Builder() == nil {
		a.newOwners.Add(1)
	}
	if a.NoPerms {
		d.wanted.Perm = got.Perm
	}
	return a.rememberFile(w, d, &got)
}

func (a *applier) lookAtLink(w *work.Worker, d *draft) *record.Copy {
	t, node := d.into, d.node
	if node.Builder() != nil {
		d.linkText, _ = w.Dest.ReadLink(t.ref, node.Name) // Without it, the link counts as changed since.
	}
	link := t.dir.Link(node.Name, d.linkText)
	if link.Target == "" {
		return nil
	}
	if d.wanted.Owner != (fsys.Owner{}) {
		if got, err := w.Dest.Stat(t.ref, node.Name); err == nil {
			link.Info = &got
			t.dir.RememberStored(a.Record, link.Path, d.wanted, &got)
		}
	}
	if node.Builder() == nil {
		a.Record.Claim(link, record.Content{}, nil)
	}
	return &link
}

// rememberFile tells the record of a file that has its name and its metadata, and which
// got describes. It returns nil if someone else may have written to the file since.
func (a *applier) rememberFile(w *work.Worker, d *draft, got *fsys.Info) *record.Copy {
	t, node := d.into, d.node
	copied := t.dir.Copy(node.Name, got)
	copied.Flushed = a.Fsync && a.opOf(node) != plan.Metadata && !node.Moved
	if node.Builder() != nil {
		if a.OnBuilt != nil {
			a.OnBuilt(w, node, copied)
		}
		return &copied
	}
	diff := t.dir.RememberStored(a.Record, copied.Path, d.wanted, got)
	// A time that is far off may be the volume's doing, or that of someone who has just written to the file.
	isFarOff := diff.Time && got.Modified.Sub(d.wanted.Modified).Abs() > fsys.CoarsestStep
	if (isFarOff && time.Since(got.Modified).Abs() < time.Minute) || got.Size != d.size {
		return nil
	}
	checksum := func(size int64) (uint32, error) {
		if d.summed != nil {
			return d.summed.Sum, nil
		}
		return w.Checksum(t.ref, node.Name, size)
	}
	if !d.isAssumed {
		a.Record.Claim(copied, plan.ContentOf(w, a.Record, node.File(), &d.source, got.Size), checksum)
	} else if a.Record.Owns(t.dir.Copy(node.Name, &d.old), checksum) {
		a.Record.Claim(copied, record.Content{}, checksum)
	}
	return &copied
}

// reclaim keeps a file an own copy after a step that was taken back has renewed its change time.
func (a *applier) reclaim(w *work.Worker, dir *plan.Dir, name string, was *fsys.Info) {
	now, err := w.Dest.Stat(dir.Ref, name)
	if err == nil && now.Type == fsys.File && now.Size == was.Size && now.Modified.Equal(was.Modified) {
		a.Record.Claim(dir.Copy(name, &now), record.Content{}, dir.Checksum(w, name))
	}
}

func hasSameMetadata(a, b *fsys.Info) bool {
	return a.Perm == b.Perm && a.ACL == b.ACL && a.Owner == b.Owner && a.Modified.Equal(b.Modified)
}
