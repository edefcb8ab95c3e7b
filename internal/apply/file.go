package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

const attempts = 4

type readError struct{ error }

// installation is one entry on its way into the destination.
type installation struct {
	into *target
	node *plan.Node
	// name is what it is built under.
	name string
	// old is what it replaces, and source the version that was copied.
	old, source fsys.Info
	wish        plan.Wish
	// size is that of the file, and linkText the target of the link.
	size     int64
	linkText string
	// isAssumed says that the bytes were neither copied nor compared.
	isAssumed bool
}

// install builds a file or link out of sight, and then gives it its name.
func (a *applier) install(w *work.Worker, t *target, node *plan.Node) {
	in := installation{into: t, node: node, name: node.Name}
	if !t.hidden {
		in.name = fsys.TempName(t.Ref.Depth)
	}
	if node.Op != plan.Create {
		in.old, _ = w.Dest.Stat(t.Ref, node.Name) // What cannot be described has nothing to pass on.
		if a.Attributes.NoPerms || node.Op == plan.Metadata {
			in.old.ACL = w.Dest.ACL(t.Ref, node.Name, in.old.Perm)
		}
	}
	err := a.build(w, &in)
	for try := 1; try < attempts && errors.Is(err, fsys.ErrChanged); try++ {
		err = a.build(w, &in)
	}
	if err != nil {
		a.failCopy(w, t, node, err)
		return
	}
	a.publish(w, &in)
}

func (a *applier) failCopy(w *work.Worker, t *target, node *plan.Node, err error) {
	if _, torn := errors.AsType[fsys.TornError](err); torn && t.hidden {
		a.hidesTorn.Store(true)
	}
	label := node.File().Label()
	read, isRead := errors.AsType[readError](err)
	switch {
	case isRead:
		if !isStop(w, read.error) {
			node.File().Fail(read.error)
		}
	case errors.Is(err, fs.ErrExist):
		a.fail(w, "copy "+label+" to", t.Dir, node.Name, errFolds)
	case a.PostponeUnsteady && errors.Is(err, fsys.ErrChanged):
		a.postponed.Add(1)
		a.Log.Warn(report.Skipped, label, fmt.Sprintf("skipped %s for now: it is still being written", report.Quote(label)))
	default:
		a.fail(w, "copy "+label+" to", t.Dir, node.Name, err)
	}
}

func (a *applier) build(w *work.Worker, in *installation) error {
	dir, err := a.open(w, in.into.Dir)
	switch {
	case err != nil:
		return err
	case a.RestoreFrom != nil:
		return a.restore(w, dir, in)
	case in.node.Type == fsys.Symlink:
		return a.buildLink(w, dir, in)
	}
	return a.buildFile(w, dir, in)
}

func (a *applier) buildLink(w *work.Worker, dir fsys.WriteDir, in *installation) (err error) {
	in.linkText, err = in.node.File().ReadLink(w)
	if err != nil {
		return readError{err}
	}
	err = fsys.WriteLink(dir, in.linkText, in.name, func() (fsys.Info, error) { return in.node.File().Stat(w) })
	if err != nil && fsys.Unsupported(err) {
		terms := a.Log.Terms
		return fmt.Errorf("cannot make a link here (%w); use %s or %s",
			report.Cause(err), terms.Set(option.SymlinkRule, "follow"), terms.Set(option.SymlinkRule, "skip"))
	}
	in.wish.Owner = a.Attributes.Owner
	if err != nil || in.wish.Owner == (fsys.Owner{}) {
		return err
	}
	if err = dir.Chown(in.name, in.wish.Owner); err != nil {
		_ = dir.Remove(in.name) // Otherwise the next run will.
	}
	return err
}

func (a *applier) buildFile(w *work.Worker, dir fsys.WriteDir, in *installation) error {
	content, err := in.node.File().Open(w)
	if err != nil {
		return readError{err}
	}
	defer content.Close()
	in.source = content.Source
	in.wish = a.Attributes.Wish(&in.source, &in.old)
	var counted int64
	meter := func(bytes int64) error {
		counted += bytes
		a.Progress.Bytes.Add(bytes)
		return w.Err()
	}
	meta := a.meta(in)
	obeysUmask := a.Attributes.NoPerms && in.old.Type != fsys.File
	meta.Withheld = a.Attributes.Withheld(in.wish, fsys.File, obeysUmask)
	err = fsys.WriteFile(dir, in.name, &meta, func(file fsys.Writer) (err error) {
		if obeysUmask {
			err = a.obeyUmask(dir, in.name, &meta)
		} else if meta.Withheld != 0 {
			err = fsys.WriteACL(file, in.wish.ACL)
		}
		if err != nil {
			return err
		}
		in.size, err = w.Copier.Copy(file, content.Reader, content.Info, meter)
		if err != nil {
			return err
		}
		return content.Verify()
	})
	if err != nil {
		a.Progress.Bytes.Add(-counted)
	} else if in.node.Op != plan.Metadata {
		in.node.Size = in.size
	}
	return err
}

// obeyUmask makes meta start from the mode that a new file was given. That mode
// may suit only the group that is asked for, so the file gets it while it is empty.
func (a *applier) obeyUmask(dir fsys.WriteDir, name string, meta *fsys.Meta) error {
	if meta.Owner.HasGroup {
		if err := dir.Chown(name, fsys.Owner{Group: meta.Owner.Group, HasGroup: true}); err != nil {
			return err
		}
	}
	if a.Attributes.Chmod == nil {
		meta.KeepPerm = true
		return nil
	}
	created, err := dir.Stat(name)
	meta.Perm = a.Attributes.Chmod.Apply(created.Perm, false)
	return err
}

func (a *applier) meta(in *installation) fsys.Meta {
	return fsys.Meta{Perm: in.wish.Perm, Owner: in.wish.Owner, Modified: in.wish.Modified, Flush: a.flushesEach(in.into.Dir)}
}

// retouch puts the metadata of an equal file right in place. It returns false if
// that is not safe, and the file must be replaced.
func (a *applier) retouch(w *work.Worker, t *target, node *plan.Node) (isHandled bool) {
	old := node.Old
	if !isAsCompared(w, t, node) {
		if a.Exact {
			a.fail(w, "update", t.Dir, node.Name, report.ErrPlanOutdated)
			return true
		}
		node.Op, node.TimeOnly = plan.Update, false
		return false
	}
	in := installation{into: t, node: node, old: old.Dest, source: old.Source, wish: a.Attributes.Wish(&old.Source, &old.Dest)}
	in.size, in.isAssumed = old.Dest.Size, old.Assumed
	// An ACL that grants nothing now would come to life with the new mode.
	hasStrayACL := a.Attributes.BarsACL(in.wish.Perm) && w.Dest.ACL(t.Ref, node.Name, in.wish.Perm) != ""
	if old.Dest.Shared || old.Dest.OtherOwner || hasStrayACL {
		return false
	}
	got, err := a.setMeta(w, &in)
	if err != nil {
		return false
	}
	got.MayBeMapped = old.Dest.MayBeMapped
	a.remember(w, &in, &got)
	if hasSameMetadata(&got, &old.Dest) {
		a.unstored.Add(1)
		return true
	}
	// If the volume took only the time, nothing else has changed.
	node.TimeOnly = got.Perm == old.Dest.Perm && got.Owner == old.Dest.Owner
	a.done(node)
	return true
}

// isAsCompared reports whether neither file has changed since their bytes were
// found equal. If one has, the record would vouch for bytes that nobody compared.
func isAsCompared(w *work.Worker, t *target, node *plan.Node) bool {
	same := func(was, now fsys.Info) bool {
		if was.Shared { // Replacing another of its names renews its ctime.
			was.Changed, now.Changed = time.Time{}, time.Time{}
		}
		return was.ID == now.ID && was.SameVersion(now)
	}
	source, sourceErr := node.File().Stat(w)
	dest, destErr := w.Dest.Stat(t.Ref, node.Name)
	return sourceErr == nil && destErr == nil && same(node.Old.Source, source) && same(node.Old.Dest, dest)
}

func (a *applier) setMeta(w *work.Worker, in *installation) (fsys.Info, error) {
	meta := a.meta(in)
	meta.KeepPerm = meta.Perm == in.old.Perm
	if in.old.Owner.Satisfies(meta.Owner) {
		meta.Owner = fsys.Owner{} // Even a chown that changes nothing clears the setuid bit.
	}
	dir, err := w.Dest.EnterToWrite(in.into.Ref)
	if err == nil {
		err = dir.Retouch(in.node.Name, meta)
	}
	if err != nil {
		return fsys.Info{}, err
	}
	return dir.Stat(in.node.Name)
}

// coarsestStep is the most by which a volume rounds a time.
const coarsestStep = 2 * time.Second

// inspect tells the record what the volume has stored of a copy that has its name.
// Renaming it has changed its ctime.
func (a *applier) inspect(w *work.Worker, in *installation) {
	t, node := in.into, in.node
	if node.Type == fsys.Symlink {
		a.claim(w, in, t.Link(node.Name, in.linkText))
	}
	isPlainLink := node.Type == fsys.Symlink && in.wish.Owner == fsys.Owner{}
	nobodyAsks := !a.Remembers && a.Trash == nil && in.old.Type == fsys.Missing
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
	if !in.isAssumed || a.Record.Owns(t.Copy(in.node.Name, &in.old), t.Checksum(w, in.node.Name)) {
		a.claim(w, in, copied)
	}
	if !in.isAssumed {
		in.node.Remember(w, a.Record, &in.source, copied)
	}
}

func hasSameMetadata(a, b *fsys.Info) bool {
	return a.Perm == b.Perm && a.ACL == b.ACL && a.Owner == b.Owner && a.Modified.Equal(b.Modified)
}
