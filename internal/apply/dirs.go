package apply

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// This file walks the plan to create and update, and makes the new directories.

const writes = plan.Create | plan.Update | plan.Metadata

// target is a directory that is being written in.
type target struct {
	dir *plan.Dir
	// ref is where it is now. That is not dir.Ref if it is hidden.
	ref *fsys.DirRef
	// hidden says that it is, or lies in, a directory under a temporary name.
	// Nobody sees what is in it, so that needs no temporary name of its own.
	hidden bool
	names  listedNames
}

func inPlace(dir *plan.Dir) *target { return &target{dir: dir, ref: dir.Ref} }

// below returns the target for a new subdirectory that is made under a name.
func (t *target) below(node *plan.Node, name string) *target {
	if !t.hidden && name == node.Name {
		return inPlace(node.Dir)
	}
	return &target{dir: node.Dir, ref: t.ref.Child(name), hidden: true}
}

// writeInExisting carries out some of the ops in a directory that is there, and below it.
func (a *applier) writeInExisting(w *work.Worker, node *plan.Node, ops plan.Op) {
	if a.outcomes.has(node, barred) {
		return
	}
	t := inPlace(node.Dir)
	if !a.prepareDir(w, t, node) {
		a.outcomes.set(node, barred)
		return
	}
	a.writeIn(w, t, ops)
}

// prepareDir reports whether a directory may be written in. The first call for it
// narrows its mode, and renames the entries that are wanted under another spelling.
func (a *applier) prepareDir(w *work.Worker, t *target, node *plan.Node) bool {
	dir := t.dir
	if !dir.IsNew() {
		if err := verify(w, dir); err != nil {
			a.fail(w, "write in", dir, "", err)
			return false
		}
	}
	if a.outcomes.has(node, entered) {
		return true
	}
	a.outcomes.set(node, entered)
	var err error
	switch {
	case node.Op == plan.Create: // It is the root, which the caller has made.
		a.outcomes.set(node, done)
		err = a.beginNewDir(w, t, node)
	case node.Op != 0:
		err = a.beginDirChange(w, node)
	}
	if err != nil {
		a.fail(w, opSetMode, dir, "", err)
		staysTooOpen := dir.OldPerm&^dir.Perm&0o055 != 0
		if node.Op == plan.Create || staysTooOpen {
			return false
		}
	}
	return a.respell(w, t)
}

func (a *applier) writeIn(w *work.Worker, t *target, ops plan.Op) {
	if t.dir.Below&ops == 0 {
		return
	}
	w.Each(len(t.dir.Nodes), func(w *work.Worker, i int) {
		if node := &t.dir.Nodes[i]; node.Involves(ops) {
			a.write(w, t, node, ops)
		}
	})
	a.flushDir(w, t)
}

func (a *applier) write(w *work.Worker, t *target, node *plan.Node, ops plan.Op) {
	switch {
	case node.Dir != nil && node.Op == plan.Create:
		a.createDir(w, t, node)
	case node.Dir != nil:
		a.writeInExisting(w, node, ops)
	case node.Type == fsys.File && node.Op == plan.Metadata:
		a.updateMetadata(w, t, node)
	default:
		a.writeEntry(w, t, node)
	}
}

func (a *applier) createDir(w *work.Worker, t *target, node *plan.Node) {
	if !a.needsTempName(t, node) {
		a.buildDir(w, t, node, node.Name)
		return
	}
	isTaken := a.buildDir(w, t, node, fsys.TempName(t.ref.Depth))
	if isTaken {
		a.buildDir(w, t, node, node.Name) // A run on a nested destination has made it meanwhile.
	}
}

// needsTempName reports whether a new directory is built out of sight.
func (a *applier) needsTempName(t *target, node *plan.Node) bool {
	// Some FUSE volumes lose track of a directory's entries when it is renamed.
	canStage := a.mayStage && t.dir.Volume.IDs.Unique() && !t.hidden
	gains := len(node.Dir.Nodes) > 0 || a.burst != nil || node.Dir.Restores != nil
	return node.Blocker() != nil || (canStage && gains)
}

// buildDir makes and fills a directory under a name, and then gives it its own.
// It reports whether another directory has taken that, in which case it is removed again.
func (a *applier) buildDir(w *work.Worker, t *target, node *plan.Node, name string) (isTaken bool) {
	made := t.below(node, name)
	if err := a.mkdir(w, t, made, node); err != nil {
		a.fail(w, "create", t.dir, node.Name, err)
		return false
	}
	built := &draft{into: t, node: node, name: name}
	if name == node.Name {
		a.markPlaced(w, built)
		a.writeIn(w, made, plan.Create)
		return false
	}
	a.writeIn(w, made, plan.Create)
	if a.hidesTorn.Load() {
		a.discard(w, built)
		return false
	}
	if node.Blocker() == nil && hasDir(w, t, node.Name) {
		a.discard(w, built)
		return true
	}
	// What is in it is whole, so even after a failure or a signal it is worth having.
	a.place(w, built)
	return false
}

func hasDir(w *work.Worker, t *target, name string) bool {
	dir, err := w.Dest.Enter(t.ref)
	if err != nil {
		return false
	}
	info, err := dir.Stat(name)
	return err == nil && info.Type == fsys.Directory && t.checkSpelling(dir, name) == nil
}

// mkdir makes a directory in t that its owner can fill, and others cannot see more of than they will.
func (a *applier) mkdir(w *work.Worker, t, made *target, node *plan.Node) error {
	name := made.ref.Name
	parent, err := a.openToChange(w, t)
	if err != nil {
		return err
	}
	err = parent.Mkdir(name, a.Attributes.StartPerm(node.Dir))
	isOurs := err == nil
	if errors.Is(err, fs.ErrExist) {
		err = t.checkSpelling(parent, name)
		if err == nil && !hasDir(w, t, name) { // A directory that has appeared since the plan will do.
			err = fsys.ErrReplaced
		}
	}
	if err != nil {
		return err
	}
	err = a.beginNewDir(w, made, node)
	if err != nil && isOurs {
		a.removeTemp(w, t, name, fsys.Directory)
	}
	if err == nil && isOurs && !made.hidden {
		a.burst.onFailure(func(w *work.Worker) error { return a.unlinkIn(w, t, name, fsys.Directory) })
	}
	return err
}

// verify checks that a directory is the one that was planned. What the plan
// found in one says nothing of another.
func verify(w *work.Worker, dir *plan.Dir) error {
	handle, err := w.Dest.Enter(dir.Ref)
	if err != nil {
		return err
	}
	info, err := handle.Self()
	if err == nil && dir.Volume.IDs.Replaced(dir.ID, info.ID) {
		return fsys.ErrReplaced
	}
	return err
}
