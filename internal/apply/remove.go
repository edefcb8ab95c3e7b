package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"syscall"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// There is no recursive remove here. Entries go one by one, as planned, from
// the bottom up, so whatever has appeared since survives with its directory.

// prune carries out one kind of removal below a directory, and reports whether
// all of it went.
func (a *applier) prune(w *work.Worker, dir *plan.Dir, op plan.Op) bool {
	if dir.Below&op == 0 {
		return true
	}
	if err := verify(w, dir); err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return true
		}
		a.fail(w, "delete in", dir, "", err)
		return false
	}
	var left atomic.Bool
	w.Each(len(dir.Nodes), func(w *work.Worker, i int) {
		node := &dir.Nodes[i]
		if !node.Involves(op) {
			return
		}
		isGone := a.remove(w, dir, node, op)
		if !isGone {
			left.Store(true)
		}
	})
	a.flush(w, dir)
	return !left.Load() && w.Err() == nil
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

// remove reports whether the node's part of the removal is complete.
func (a *applier) remove(w *work.Worker, dir *plan.Dir, node *plan.Node, op plan.Op) bool {
	if w.Err() != nil {
		return false
	}
	if node.Dir != nil && !a.prune(w, node.Dir, op) {
		return false
	}
	if node.Op != op {
		return true
	}
	if op != plan.Delete || a.UnlessNeeded == nil {
		return a.removeEntry(w, dir, node)
	}
	isGone := false
	a.UnlessNeeded(dir.Ref.PathOf(node.Name), node.Type, func() { isGone = a.removeEntry(w, dir, node) })
	return isGone
}

func (a *applier) removeEntry(w *work.Worker, dir *plan.Dir, node *plan.Node) bool {
	err := a.saveAndUnlink(w, dir, node)
	if problem := whyLeft(err); problem != "" {
		label := dir.Ref.Label(node.Name)
		a.Log.Warn(report.Left, label, fmt.Sprintf("left %s: %s", report.Quote(label), problem))
		return false
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.fail(w, "delete", dir, node.Name, err)
		return false
	}
	if node.Dir != nil {
		a.forget(node.Dir)
	}
	a.done(node)
	return true
}

func (a *applier) saveAndUnlink(w *work.Worker, dir *plan.Dir, node *plan.Node) error {
	if node.Op == plan.Delete {
		if err := a.save(w, dir, node); err != nil {
			return err
		}
	}
	handle, err := a.open(w, dir)
	if err != nil {
		return err
	}
	return unlink(handle, node.Name, node.Type)
}

func unlink(dir fsys.WriteDir, name string, entryType fsys.Type) error {
	if entryType == fsys.Directory {
		return dir.RemoveDir(name)
	}
	return dir.Remove(name)
}

// whyLeft recognises the errors of an entry that is not ours to remove after all.
func whyLeft(err error) string {
	switch {
	case errors.Is(err, fs.ErrExist): // ENOTEMPTY is one of these.
		return "something appeared in it during the run"
	case errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.ENOTDIR):
		return "something else took its place during the run"
	case errors.Is(err, fsys.ErrMountPoint):
		return "it is a mount point"
	}
	return ""
}
