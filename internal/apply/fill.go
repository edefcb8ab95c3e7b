package apply

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

const writes = plan.Create | plan.Update | plan.Metadata

// target is a directory that is being filled.
type target struct {
	*plan.Dir
	// hidden says that it is, or lies in, a directory under a temporary name.
	// Nobody sees what is in it, so that needs no temporary name of its own.
	hidden bool
	names  listedNames
}

// fill creates and updates what is in a directory.
func (a *applier) fill(w *work.Worker, dir *plan.Dir, hidden bool) {
	if dir.Below&writes == 0 {
		return
	}
	if !dir.IsNew() {
		if err := verify(w, dir); err != nil {
			a.fail(w, "write in", dir, "", err)
			return
		}
	}
	t := &target{Dir: dir, hidden: hidden}
	if !a.respell(w, t) {
		return
	}
	w.Each(len(dir.Nodes), func(w *work.Worker, i int) {
		if node := &dir.Nodes[i]; node.Involves(writes) {
			a.write(w, t, node)
		}
	})
	a.flush(w, dir)
}

func (a *applier) write(w *work.Worker, t *target, node *plan.Node) {
	switch {
	case node.Type == fsys.File && node.Op == plan.Metadata:
		if !a.retouch(w, t, node) {
			a.install(w, t, node)
		}
	case node.Dir == nil:
		a.install(w, t, node)
	case node.Op == plan.Create:
		a.createDir(w, t, node)
	default:
		a.updateDir(w, node)
	}
}

// updateDir fills a directory that exists, unless it stays readable to more people than was asked.
func (a *applier) updateDir(w *work.Worker, node *plan.Node) {
	dir := node.Dir
	if node.Op != 0 {
		if err := a.beginDirMode(w, node); err != nil {
			a.fail(w, "set the mode of", dir, "", err)
			if node.Op == plan.Create || dir.OldPerm&^dir.Perm&0o055 != 0 {
				return
			}
		}
	}
	a.fill(w, dir, false)
}

func (a *applier) createDir(w *work.Worker, t *target, node *plan.Node) {
	// Some FUSE volumes lose track of a directory's entries when it is renamed.
	stages := a.mayStage && t.Volume.IDs.Unique() && !t.hidden && len(node.Dir.Nodes) > 0
	if !stages && node.Blocker() == nil {
		a.buildDir(w, t, node, node.Name)
		return
	}
	isTaken := a.buildDir(w, t, node, fsys.TempName(t.Ref.Depth))
	if isTaken {
		a.buildDir(w, t, node, node.Name) // A run on a nested destination has made it meanwhile.
	}
}

// buildDir makes and fills a directory under a name, and then gives it its own.
// It reports whether another directory has taken that, in which case it is undone.
func (a *applier) buildDir(w *work.Worker, t *target, node *plan.Node, name string) (isTaken bool) {
	dir := node.Dir
	isStaged := name != node.Name
	if isStaged {
		dir.Ref.Alias = name
	}
	if err := a.mkdir(w, t, node, name); err != nil {
		a.fail(w, "create", t.Dir, node.Name, err)
		return false
	}
	a.fill(w, dir, t.hidden || isStaged)
	if isStaged && a.hidesTorn.Load() {
		a.discard(w, t.Dir, node, name)
		return false
	}
	if isStaged && node.Blocker() == nil && hasDir(w, t, node.Name) {
		a.discard(w, t.Dir, node, name)
		renewRefs(t.Ref, node)
		return true
	}
	// What is in it is whole, so even after a failure or a signal it is worth having.
	a.publish(w, &installation{into: t, node: node, name: name})
	return false
}

// renewRefs makes sure that no cursor takes a handle to a discarded directory for its successor's.
func renewRefs(parent *fsys.DirRef, node *plan.Node) {
	node.Dir.Ref = parent.Child(node.Name)
	for i := range node.Dir.Nodes {
		if inner := &node.Dir.Nodes[i]; inner.Dir != nil {
			renewRefs(node.Dir.Ref, inner)
		}
	}
}

func hasDir(w *work.Worker, t *target, name string) bool {
	dir, err := w.Dest.Enter(t.Ref)
	if err != nil {
		return false
	}
	info, err := dir.Stat(name)
	return err == nil && info.Type == fsys.Directory && t.confirm(dir, name) == nil
}

// mkdir makes a directory that its owner can fill, and others cannot see more of than they will.
func (a *applier) mkdir(w *work.Worker, t *target, node *plan.Node, name string) error {
	dir := node.Dir
	parent, err := a.open(w, t.Dir)
	if err != nil {
		return err
	}
	err = parent.Mkdir(name, a.Attributes.StartPerm(dir))
	isOurs := err == nil
	if errors.Is(err, fs.ErrExist) {
		err = t.confirm(parent, name)
		if err == nil && !hasDir(w, t, name) { // A directory that has appeared since the plan will do.
			err = fsys.ErrReplaced
		}
	}
	if err != nil {
		return err
	}
	err = a.beginDirMode(w, node)
	if err != nil && isOurs {
		a.removeTemp(w, t.Dir, name, fsys.Directory)
	}
	return err
}
