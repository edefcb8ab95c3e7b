package apply

import (
	"cmp"
	"io/fs"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// This file handles the permissions and owners of directories. They are set last, since a
// directory that ends read-only must be writable until then.

const ownerAll = 0o700

type pendingMode struct {
	dir *plan.Dir
	// node is nil if the directory only gets back the mode that it had.
	node *plan.Node
}

// beginDirMode gives a directory the mode that it has while it is filled, which
// is no wider than the one that it ends with.
func (a *applier) beginDirMode(w *work.Worker, node *plan.Node) error {
	dir, isNew := node.Dir, node.Op == plan.Create
	handle, err := w.Dest.EnterToWrite(dir.Ref)
	if err != nil {
		return err
	}
	got, err := handle.Self()
	if err != nil {
		return err
	}
	if !isNew && dir.Volume.IDs.Replaced(dir.ID, got.ID) {
		return fsys.ErrReplaced
	}
	if isNew && a.RestoreFrom != nil {
		a.restoreOwner(handle, dir)
	}
	if isNew && dir.ObeysUmask {
		dir.Perm = a.Attributes.Chmod.Apply(dir.Perm&(got.Perm|fs.ModeSticky), true)
	}
	meanwhile := dir.Perm | ownerAll
	if !isNew {
		meanwhile = got.Perm & (dir.Perm | ownerAll)
	}
	getsOtherGroup := a.Attributes.Owner.HasGroup && a.Attributes.Owner.Group != got.Owner.Group
	if isNew && getsOtherGroup {
		meanwhile &^= fsys.GroupOnly(meanwhile)
	}
	if isNew && dir.DropsACL {
		err = fsys.WriteACL(handle, "")
	}
	if err == nil && got.Perm != meanwhile {
		got, err = setDirMeta(handle, plan.Wish{Perm: meanwhile}, isNew)
	}
	// An existing directory is narrowed first, since the ACL's mask becomes the group's rights.
	if err == nil && !isNew && dir.DropsACL && fsys.ReadACL(handle, ".", fs.ModePerm) != "" {
		err = fsys.WriteACL(handle, "")
		node.Done = err == nil
	}
	if err != nil {
		return err
	}
	if isNew {
		dir.OldPerm = meanwhile
	}
	if isNew && meanwhile == dir.Perm && a.Attributes.Owner == (fsys.Owner{}) {
		a.rememberDir(dir, &got)
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.modes = append(a.modes, pendingMode{dir: dir, node: node})
	return nil
}

// open returns a handle to write through, and makes a read-only directory writable for now.
func (a *applier) open(w *work.Worker, dir *plan.Dir) (fsys.WriteDir, error) {
	handle, err := w.Dest.EnterToWrite(dir.Ref)
	if err != nil || dir.OldPerm&ownerAll == ownerAll {
		return handle, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.opened[dir] {
		// If this fails, the write may still succeed; if not, its error says more.
		a.opened[dir] = true
		err := handle.SetPerm(dir.OldPerm&dir.Perm | ownerAll)
		if err == nil {
			a.modes = append(a.modes, pendingMode{dir: dir})
		}
	}
	return handle, nil
}

func (a *applier) forget(dir *plan.Dir) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.opened, dir)
}

// applyDirModes goes from the deepest up, as a mode may bar the way to what is below.
func (a *applier) applyDirModes(w *work.Worker) {
	slices.SortStableFunc(a.modes, func(x, y pendingMode) int { return cmp.Compare(y.dir.Ref.Depth, x.dir.Ref.Depth) })
	for _, pending := range a.modes {
		if a.stillExists(pending) {
			a.applyDirMode(w, pending)
		}
	}
}

// stillExists is false for a directory that was removed, or never got its name.
func (a *applier) stillExists(pending pendingMode) bool {
	if pending.node == nil {
		return a.opened[pending.dir]
	}
	return pending.node.Op != plan.Create || pending.node.Done
}

func (a *applier) applyDirMode(w *work.Worker, pending pendingMode) {
	dir, node := pending.dir, pending.node
	wish := plan.Wish{Perm: dir.Perm}
	if node != nil {
		wish.Owner = a.Attributes.Owner
	}
	var got fsys.Info
	handle, err := w.Dest.EnterToWrite(dir.Ref)
	if err == nil {
		got, err = setDirMeta(handle, wish, node != nil && node.Op == plan.Create)
	}
	if err != nil {
		a.fail(w, "set the mode or owner of", dir, "", err)
		return
	}
	a.flush(w, dir)
	if node == nil {
		return
	}
	a.rememberDir(dir, &got)
	isIgnored := node.Op == plan.Metadata && got.Perm == dir.OldPerm && got.Owner == dir.OldOwner
	switch {
	case node.Done:
	case dir.Ref.Parent == nil: // The root is in no count.
		node.Done = !isIgnored
	case isIgnored:
		a.unstored.Add(1)
	default:
		a.done(node)
	}
}

func setDirMeta(dir fsys.WriteDir, wish plan.Wish, isNew bool) (fsys.Info, error) {
	if wish.Owner != (fsys.Owner{}) {
		if err := dir.Chown(".", wish.Owner); err != nil {
			return fsys.Info{}, err
		}
	}
	if err := fsys.Tolerate(dir.SetPerm(wish.Perm), dir.Volume, isNew); err != nil {
		return fsys.Info{}, err
	}
	return dir.Self()
}

// rememberDir records what the volume made of a directory's mode and owner, if that is something else.
func (a *applier) rememberDir(dir *plan.Dir, got *fsys.Info) {
	wish := plan.Wish{Perm: dir.Perm, Owner: a.Attributes.Owner}
	if wish.GapTo(got, dir.Volume).Any() {
		a.Record.Add(wish.Outcome(dir.Key, got, dir.Volume))
	}
}
