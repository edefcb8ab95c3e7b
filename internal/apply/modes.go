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

// pendingMode is a directory that does not have its final mode yet.
type pendingMode struct {
	dir  *plan.Dir
	perm fs.FileMode
	// node is nil if the directory only gets back the mode that it had.
	node *plan.Node
}

func (a *applier) setModeLater(pending pendingMode) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.modes = append(a.modes, pending)
}

// beginNewDir gives a directory that has just been made the mode that it has while it is
// filled. That lets nobody in whom the final one does not.
func (a *applier) beginNewDir(w *work.Worker, t *target, node *plan.Node) error {
	dir := t.dir
	handle, err := w.Dest.EnterToWrite(t.ref)
	if err != nil {
		return err
	}
	if dir.Restores != nil {
		return a.beginRestoredDir(handle, node)
	}
	got, err := handle.Self()
	if err != nil {
		return err
	}
	final := dir.Perm
	if dir.ObeysUmask {
		final = a.Attributes.Chmod.Apply(final&(got.Perm|fs.ModeSticky), true)
	}
	meanwhile := final | ownerAll
	owner := a.Attributes.Owner
	if owner.HasGroup && owner.Group != got.Owner.Group {
		meanwhile &^= fsys.GroupOnly(meanwhile)
	}
	if dir.DropsACL {
		if err := fsys.WriteACL(handle, ""); err != nil {
			return err
		}
	}
	if got.Perm != meanwhile {
		if got, err = setDirMeta(handle, plan.WantedMeta{Perm: meanwhile}, true); err != nil {
			return err
		}
	}
	if meanwhile == final && owner == (fsys.Owner{}) {
		dir.RememberStored(a.Record, dir.Key, plan.WantedMeta{Perm: final}, &got)
	} else {
		a.setModeLater(pendingMode{dir: dir, perm: final, node: node})
	}
	return nil
}

// beginRestoredDir is beginNewDir for a directory that an undo puts back.
func (a *applier) beginRestoredDir(handle fsys.WriteDir, node *plan.Node) error {
	meanwhile := *node.Dir.Restores
	meanwhile.Perm |= ownerAll
	if meanwhile.Perm != node.Dir.Perm {
		a.setModeLater(pendingMode{dir: node.Dir, perm: node.Dir.Perm, node: node})
	}
	return fsys.Tolerate(meanwhile.GiveTo(handle), handle.Volume, true)
}

// beginDirChange narrows the mode of an existing directory before anything is written in it.
// What the new mode adds comes last.
func (a *applier) beginDirChange(w *work.Worker, node *plan.Node) error {
	dir := node.Dir
	a.beforeChange()
	handle, err := w.Dest.EnterToWrite(dir.Ref)
	if err != nil {
		return err
	}
	was, err := fsys.AccessOf(handle)
	if err != nil {
		return err
	}
	a.burst.onFailure(func(w *work.Worker) error { return restoreAccess(w, dir, was) })
	if meanwhile := was.Perm & (dir.Perm | ownerAll); meanwhile != was.Perm {
		if _, err := setDirMeta(handle, plan.WantedMeta{Perm: meanwhile}, false); err != nil {
			return err
		}
	}
	// The mode is narrowed first, since the ACL's mask becomes the group's rights.
	if dir.DropsACL && fsys.ReadACL(handle, ".", fs.ModePerm) != "" {
		if err := fsys.WriteACL(handle, ""); err != nil {
			return err
		}
		a.markDone(nil, node, nil)
	}
	a.setModeLater(pendingMode{dir: dir, perm: dir.Perm, node: node})
	return nil
}

func restoreAccess(w *work.Worker, dir *plan.Dir, was fsys.Access) error {
	handle, err := w.Dest.EnterToWrite(dir.Ref)
	if err != nil {
		return err
	}
	return was.GiveTo(handle)
}

// openToChange returns a handle through which to add, rename or remove entries. It makes a
// read-only directory writable for now.
func (a *applier) openToChange(w *work.Worker, t *target) (fsys.WriteDir, error) {
	dir := t.dir
	a.beforeChange()
	handle, err := w.Dest.EnterToWrite(t.ref)
	if err != nil || dir.IsNew() || dir.OldPerm&ownerAll == ownerAll {
		return handle, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.unlocked[dir] {
		a.unlocked[dir] = true
		// If this fails, the write may still succeed; if not, its error says more.
		if handle.SetPerm(dir.OldPerm&dir.Perm|ownerAll) == nil {
			a.modes = append(a.modes, pendingMode{dir: dir, perm: dir.OldPerm & dir.Perm})
		}
	}
	return handle, nil
}

// setFinalDirModes goes from the deepest up, as a mode may bar the way to what is below.
// Of two modes for one directory, that of its node comes last.
func (a *applier) setFinalDirModes(w *work.Worker) {
	rank := func(p pendingMode) int {
		if p.node == nil {
			return 2*p.dir.Ref.Depth + 1
		}
		return 2 * p.dir.Ref.Depth
	}
	slices.SortStableFunc(a.modes, func(x, y pendingMode) int { return cmp.Compare(rank(y), rank(x)) })
	deleted := a.deletedDirs()
	for _, pending := range a.modes {
		node := pending.node
		isUnmade := node != nil && node.Op == plan.Create && !a.outcomes.has(node, done)
		if !isUnmade && !deleted[pending.dir] {
			a.setFinalDirMode(w, pending)
		}
	}
}

// deletedDirs returns those of the unlocked directories that are gone.
func (a *applier) deletedDirs() map[*plan.Dir]bool {
	if len(a.unlocked) == 0 {
		return nil
	}
	deleted := map[*plan.Dir]bool{}
	for _, node := range a.plan.All() {
		if a.unlocked[node.Dir] && a.outcomes.Of(node).Op&(plan.Delete|plan.Sweep) != 0 {
			deleted[node.Dir] = true
		}
	}
	return deleted
}

func (a *applier) setFinalDirMode(w *work.Worker, pending pendingMode) {
	dir, node := pending.dir, pending.node
	got, err := a.giveMode(w, pending)
	if err != nil {
		a.fail(w, opSetMode, dir, "", err)
		return
	}
	a.flushDir(w, inPlace(dir))
	if node == nil {
		return
	}
	if dir.Restores == nil {
		dir.RememberStored(a.Record, dir.Key, plan.WantedMeta{Perm: pending.perm, Owner: a.Attributes.Owner}, &got)
	}
	isIgnored := node.Op == plan.Metadata && dir.Restores == nil && got.Perm == dir.OldPerm && got.Owner == dir.OldOwner
	switch {
	case a.outcomes.has(node, done):
	case !isIgnored:
		a.markDone(nil, node, nil)
	case node != &a.plan.Top: // The root is in no count.
		a.outcomes.unchanged.Add(1)
	}
}

// giveMode sets a pending mode, with the owner if it is a node's, and describes the directory afterwards.
func (a *applier) giveMode(w *work.Worker, pending pendingMode) (fsys.Info, error) {
	a.beforeChange()
	handle, err := w.Dest.EnterToWrite(pending.dir.Ref)
	switch {
	case err != nil:
		return fsys.Info{}, err
	case pending.node == nil:
		return setDirMeta(handle, plan.WantedMeta{Perm: pending.perm}, false)
	case pending.dir.Restores != nil:
		return fsys.Info{}, pending.dir.Restores.GiveTo(handle)
	}
	wanted := plan.WantedMeta{Perm: pending.perm, Owner: a.Attributes.Owner}
	return setDirMeta(handle, wanted, pending.node.Op == plan.Create)
}

func setDirMeta(dir fsys.WriteDir, wanted plan.WantedMeta, isNew bool) (fsys.Info, error) {
	if wanted.Owner != (fsys.Owner{}) {
		if err := dir.Chown(".", wanted.Owner); err != nil {
			return fsys.Info{}, err
		}
	}
	if err := fsys.Tolerate(dir.SetPerm(wanted.Perm), dir.Volume, isNew); err != nil {
		return fsys.Info{}, err
	}
	return dir.Self()
}
