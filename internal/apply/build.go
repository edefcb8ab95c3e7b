package apply

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file builds files and links out of sight. place.go gives them their names.

// attempts is how often a file that changes while it is copied is tried.
const attempts = 4

// readError is an error of the source, and not of the destination.
type readError struct{ error }

// draft is an entry that is on its way into the destination.
type draft struct {
	into *target
	node *plan.Node
	// name is what it is built under.
	name string
	// old is what it replaces, once that has been looked at. source is the version that was copied.
	old, source fsys.Info
	wanted      plan.WantedMeta
	// size is that of the file, and linkText the target of the link.
	size     int64
	linkText string
	// isAssumed says that the bytes were neither copied nor compared.
	isAssumed bool
	// summed is nil unless the bytes were summed as they were written.
	summed *fsys.SummingWriter
}

// writeEntry builds a file or link, and then gives it its name.
func (a *applier) writeEntry(w *work.Worker, t *target, node *plan.Node) {
	d := &draft{into: t, node: node, name: node.Name}
	if !t.hidden {
		d.name = fsys.TempName(t.ref.Depth)
	}
	if node.Op == plan.Metadata || (node.Op == plan.Update && a.NoPerms) {
		d.old, _ = w.Dest.Stat(t.ref, node.Name) // What cannot be described has nothing to pass on.
		d.old.ACL = w.Dest.ACL(t.ref, node.Name, d.old.Perm)
	}
	if err := a.buildWithRetries(w, d); err != nil {
		a.failToBuild(w, d, err)
		return
	}
	a.place(w, d)
}

func (a *applier) buildWithRetries(w *work.Worker, d *draft) error {
	err := a.build(w, d)
	if disk.Full(err) && a.Trash != nil && a.Trash.MakeRoom(w.Context(), a.plan.Root, a.Saver) {
		err = a.build(w, d)
	}
	for try := 1; try < attempts && errors.Is(err, fsys.ErrChanged); try++ {
		err = a.build(w, d)
	}
	return err
}

func (a *applier) failToBuild(w *work.Worker, d *draft, err error) {
	dir, node := d.into.dir, d.node
	if _, isTorn := errors.AsType[fsys.TornError](err); isTorn && d.into.hidden {
		a.hidesTorn.Store(true)
	}
	if errors.Is(err, fs.ErrExist) {
		err = errFolds
	}
	op, label := opWrite, dir.Ref.Label(node.Name)
	if node.Builder() == nil {
		label = node.File().Label()
		op = "copy " + label + " to"
	}
	read, isRead := errors.AsType[readError](err)
	switch {
	case errors.Is(err, plan.ErrReported):
	case isRead:
		if !isStop(w, read.error) {
			node.File().Fail(read.error)
		}
	case a.PostponeUnsteady && errors.Is(err, fsys.ErrChanged):
		a.outcomes.postponed.Add(1)
		a.Log.Warn(report.Skipped, label, fmt.Sprintf("skipped %s for now: it is still being written", report.Quote(label)))
	default:
		a.fail(w, op, dir, node.Name, err)
	}
}

func (a *applier) build(w *work.Worker, d *draft) error {
	if d.node.Moved && a.linkToOldName(w, d) {
		return nil
	}
	dir, err := a.openToChange(w, d.into)
	switch {
	case err != nil:
		return err
	case d.node.Builder() != nil:
		d.size, err = d.node.Builder().Build(w, dir, d.name, a.flushesEach(d.into.dir))
		return err
	case d.node.Type == fsys.Symlink:
		return a.buildLink(w, dir, d)
	}
	return a.buildFile(w, dir, d)
}

func (a *applier) buildLink(w *work.Worker, dir fsys.WriteDir, d *draft) (err error) {
	file := d.node.File()
	d.linkText, err = file.ReadLink(w)
	if err != nil {
		return readError{err}
	}
	err = fsys.WriteLink(dir, d.linkText, d.name, func() (fsys.Info, error) { return file.Stat(w) })
	if err != nil && fsys.Unsupported(err) {
		return fmt.Errorf("cannot make a link here (%w); use %s or %s",
			report.Cause(err), a.Terms.Set(option.SymlinkRule, "follow"), a.Terms.Set(option.SymlinkRule, "skip"))
	}
	d.wanted.Owner = a.Attributes.Owner
	if err != nil || d.wanted.Owner == (fsys.Owner{}) {
		return err
	}
	if err = dir.Chown(d.name, d.wanted.Owner); err != nil {
		_ = dir.Remove(d.name) // Otherwise the next run will.
	}
	return err
}

func (a *applier) buildFile(w *work.Worker, dir fsys.WriteDir, d *draft) error {
	content, err := d.node.File().Open(w)
	if err != nil {
		return readError{err}
	}
	defer content.Close()
	d.source = content.Source
	d.wanted = a.Attributes.Wanted(&d.source, &d.old)
	var counted int64
	meter := func(bytes int64) error {
		counted += bytes
		a.Progress.Bytes.Add(bytes)
		return w.Err()
	}
	meta := a.metaFor(d)
	obeysUmask := a.NoPerms && d.old.Type != fsys.File
	meta.Withheld = a.Attributes.Withheld(d.wanted, fsys.File, obeysUmask)
	err = fsys.WriteFile(dir, d.name, &meta, func(file fsys.Writer) (err error) {
		if obeysUmask {
			err = a.obeyUmask(dir, d.name, &meta)
		} else if meta.Withheld != 0 {
			err = fsys.WriteACL(file, d.wanted.ACL)
		}
		if err != nil {
			return err
		}
		d.summed = nil
		if d.into.dir.Volume.Maps == fsys.MapsHidden && !a.Record.Forgets && !content.Info.Sparse {
			d.summed = &fsys.SummingWriter{Writer: file} // The record would have to read it back.
			file = d.summed
		}
		d.size, err = w.Copier.Copy(file, content.Reader, content.Info, meter)
		if err != nil {
			return err
		}
		return content.Verify()
	})
	if err != nil {
		a.Progress.Bytes.Add(-counted)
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

func (a *applier) metaFor(d *draft) fsys.Meta {
	return fsys.Meta{Perm: d.wanted.Perm, Owner: d.wanted.Owner, Modified: d.wanted.Modified, Flush: a.flushesEach(d.into.dir)}
}
