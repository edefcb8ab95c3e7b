package apply

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// coarsestStep is the most by which a volume rounds a time.
const coarsestStep = 2 * time.Second

// inspect tells the record what the volume has stored of a copy that has its name.
// Renaming it has changed its ctime.
func (a *applier) inspect(w *work.Worker, in *installation) {
	t, node := in.into, in.node
	if node.Type == fsys.Symlink {
		a.claim(t.Dir, node, t.Link(node.Name, in.linkText))
	}
	isPlainLink := node.Type == fsys.Symlink && in.wish.Owner == fsys.Owner{}
	nobodyAsks := a.Record == nil && a.Trash == nil && in.old.Type == fsys.Missing
	if isPlainLink || nobodyAsks {
		return
	}
	got, err := w.Dest.Stat(t.Ref, node.Name)
	if err != nil || got.Type != node.Type {
		return
	}
	changedOwner := in.old.Type == fsys.File && got.Owner != in.old.Owner
	if changedOwner && in.wish.Owner == (fsys.Owner{}) {
		a.newOwners.Add(1)
	}
	if a.Attributes.NoPerms {
		in.wish.Perm = got.Perm
	}
	a.remember(w, in, &got)
	if node.Op == plan.Metadata && hasSameMetadata(&got, &in.old) {
		node.Done = false
		a.unstored.Add(1)
	}
}

// remember records a copy, and its mode and time if the volume stored other ones than were asked for.
func (a *applier) remember(w *work.Worker, in *installation, got *fsys.Info) {
	t := in.into
	gap := in.wish.GapTo(got, t.Volume)
	// A time that is far off may be the volume's doing, or that of someone who has just written to the file.
	mayBeWritten := gap.Time && got.Modified.Sub(in.wish.Modified).Abs() > coarsestStep && time.Since(got.Modified).Abs() < time.Minute
	if gap.Any() {
		a.Record.Add(in.wish.Outcome(t.Key.Text(in.node.Name), got, t.Volume))
	}
	if got.Type != fsys.File || mayBeWritten || got.Size != in.size {
		return
	}
	copied := t.Copy(in.node.Name, got)
	copied.Flushed = a.Fsync && in.node.Op != plan.Metadata
	if !in.isAssumed || a.Record.Owns(t.Copy(in.node.Name, &in.old)) {
		a.claim(t.Dir, in.node, copied)
	}
	if !in.isAssumed {
		in.node.Remember(w, a.Record, &in.source, copied)
	}
}

func hasSameMetadata(a, b *fsys.Info) bool {
	return a.Perm == b.Perm && a.ACL == b.ACL && a.Owner == b.Owner && a.Modified.Equal(b.Modified)
}
