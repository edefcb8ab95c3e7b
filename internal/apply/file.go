package apply

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// attempts is how often a file that changes while it is copied is tried.
const attempts = 4

// readError marks an error as the source's.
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
	label := node.File.Label()
	read, isRead := errors.AsType[readError](err)
	switch {
	case isRead:
		if !isStop(w, read.error) {
			node.File.Fail(read.error)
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
	in.linkText, err = in.node.File.ReadLink(w)
	if err != nil {
		return readError{err}
	}
	err = fsys.WriteLink(dir, in.linkText, in.name, func() (fsys.Info, error) { return in.node.File.Stat(w) })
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
	content, err := in.node.File.Open(w)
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
