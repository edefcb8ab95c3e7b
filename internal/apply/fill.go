package apply

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

const writes = plan.Create | plan.Update | plan.Metadata | plan.Refresh

// target is a directory that is being filled.
type target struct {
	*plan.Dir
	// hidden says that it is, or lies in, a directory under a temporary name.
	// Nobody sees what is in it, so that needs no temporary name of its own.
	hidden bool
	names  spellings
}

// fill creates and updates what is in a directory.
func (a *applier) fill(w *work.Worker, dir *plan.Dir, hidden bool) {
	if dir.Below&writes == 0 {
		return
	}
	if dir.ID != (fsys.ID{}) {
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
		switch node := &dir.Nodes[i]; {
		case !node.Involves(writes):
		case node.Dir == nil && node.Op&(plan.Metadata|plan.Refresh) != 0:
			a.retouch(w, t, node)
		case node.Dir == nil:
			a.install(w, t, node)
		case node.Op == plan.Create:
			a.createDir(w, t, node)
		default:
			if node.Op != 0 {
				a.setModeLater(node.Dir, node)
			}
			a.fill(w, node.Dir, false)
		}
	})
	a.flush(w, dir)
}

func (a *applier) createDir(w *work.Worker, t *target, node *plan.Node) {
	dir, name := node.Dir, node.Name
	if node.Blocker() != nil || a.stage && !t.hidden && len(dir.Nodes) > 0 {
		name = tempName(t.Ref)
		dir.Ref.Alias = name
	}
	if err := a.mkdir(w, t, dir, name); err != nil {
		a.fail(w, "create", t.Dir, node.Name, err)
		return
	}
	if dir.Perm != dir.OldPerm {
		a.setModeLater(dir, node)
	}
	a.fill(w, dir, t.hidden || name != node.Name)
	if name != node.Name && a.hidesTorn.Load() {
		a.discard(w, t.Dir, node, name)
		return
	}
	// What is in it is whole, so even after a failure or a signal it is worth having.
	a.publish(w, t, node, name)
}

// mkdir makes a directory that its owner can fill, and others cannot see more of than they will.
func (a *applier) mkdir(w *work.Worker, t *target, dir *plan.Dir, name string) error {
	dir.OldPerm = dir.Perm | ownerAll
	parent, err := a.open(w, t.Dir)
	if err != nil {
		return err
	}
	err = parent.Mkdir(name, dir.OldPerm)
	isOurs := err == nil
	if errors.Is(err, fs.ErrExist) {
		err = t.names.confirm(parent, name) // One that has appeared since the plan will do.
	}
	if err != nil {
		return err
	}
	made, err := enter(&w.Dest, dir.Ref)
	if err == nil {
		err = made.SetPerm(dir.OldPerm) // The umask has no say.
	}
	if err != nil && isOurs {
		a.removeTemp(w, t.Dir, name, fsys.Directory)
	}
	return err
}

// publish gives what was built under a name its final one. If something of the
// other kind is in the way, that waits until every copy has succeeded.
func (a *applier) publish(w *work.Worker, t *target, node *plan.Node, built string) {
	if node.Blocker() != nil {
		a.swapLater(swap{dir: t.Dir, node: node, built: built})
		return
	}
	if built != node.Name {
		if err := a.rename(w, t, node, built); err != nil {
			a.fail(w, "write", t.Dir, node.Name, err)
			a.discard(w, t.Dir, node, built)
			return
		}
	}
	a.done(node)
}

func (a *applier) rename(w *work.Worker, t *target, node *plan.Node, built string) error {
	dir, err := a.open(w, t.Dir)
	if err != nil {
		return err
	}
	if node.Op == plan.Create {
		if err = dir.Rename(built, node.Name); err == nil && node.Dir != nil {
			node.Dir.Ref.Alias = ""
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		// A file that has appeared since the plan is overwritten, as it would have been before.
		if other := t.names.confirm(dir, node.Name); other != nil || node.Dir != nil {
			return cmp.Or(other, err)
		}
	}
	if node.Op != plan.Metadata {
		if err = a.Backup.save(w, t.Ref, node.Name); err != nil {
			return err
		}
	}
	if dir, err = a.open(w, t.Dir); err != nil {
		return err
	}
	return dir.Replace(built, node.Name)
}

// discard removes what was built for a node and will not be used.
func (a *applier) discard(w *work.Worker, parent *plan.Dir, node *plan.Node, built string) {
	if node.Dir != nil {
		for i := range node.Dir.Nodes {
			if inner := &node.Dir.Nodes[i]; inner.Done {
				a.discard(w, node.Dir, inner, inner.Name)
			}
		}
	}
	node.Done = false
	a.removeTemp(w, parent, built, node.Type)
}

// removeTemp removes something of our own. If it cannot, the next run will.
func (a *applier) removeTemp(w *work.Worker, parent *plan.Dir, name string, entryType fsys.Type) {
	if dir, err := a.open(w, parent); err == nil {
		_ = unlink(dir, name, entryType)
	}
}
