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
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// There is no recursive remove here. Entries go one by one, as planned, from
// the bottom up, so whatever has appeared since survives with its directory.

// removeBelow carries out one kind of removal below a directory, and reports whether
// all of it went.
func (a *applier) removeBelow(w *work.Worker, dir *plan.Dir, op plan.Op) bool {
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
	t := inPlace(dir)
	var isAnyLeft atomic.Bool
	w.Each(len(dir.Nodes), func(w *work.Worker, i int) {
		node := &dir.Nodes[i]
		if node.Involves(op) && !a.remove(w, t, node, op) {
			isAnyLeft.Store(true)
		}
	})
	a.flushDir(w, t)
	return !isAnyLeft.Load() && w.Err() == nil
}

// remove reports whether the node's part of the removal is complete.
func (a *applier) remove(w *work.Worker, t *target, node *plan.Node, op plan.Op) bool {
	switch {
	case w.Err() != nil:
		return false
	case node.Op == op && a.outcomes.has(node, done):
		return true
	case node.Dir != nil && !a.removeBelow(w, node.Dir, op):
		return false
	case node.Op != op:
		return true
	case node.Moved && !a.hasWritten:
		return false
	case op != plan.Delete || a.UnlessNeeded == nil:
		return a.removeEntry(w, t, node)
	}
	isGone := false
	a.UnlessNeeded(t.ref.PathOf(node.Name), node.Type, func() { isGone = a.removeEntry(w, t, node) })
	return isGone
}

func (a *applier) removeEntry(w *work.Worker, t *target, node *plan.Node) bool {
	var err error
	switch {
	case node.Op == plan.Sweep:
		err = a.unlinkIn(w, t, node.Name, node.Type)
	case node.Dir != nil:
		err = a.deleteDir(w, t, node)
	default:
		err = a.deleteFile(w, t, node)
	}
	if problem := whyLeft(err); problem != "" {
		label := t.ref.Label(node.Name)
		a.Log.Warn(report.Left, label, fmt.Sprintf("left %s: %s", report.Quote(label), problem))
		return false
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.fail(w, "delete", t.dir, node.Name, err)
		return false
	}
	a.markDone(t.dir, node, nil)
	return true
}

func (a *applier) deleteDir(w *work.Worker, t *target, node *plan.Node) error {
	if a.Backup != nil {
		if err := a.Backup.SaveDir(w, node.Dir.Ref); err != nil && !fsys.BadPath(err) {
			return a.cannotSave(w, err)
		}
	}
	if a.burst != nil {
		return a.setDirAside(w, t, node)
	}
	return a.unlinkIn(w, t, node.Name, fsys.Directory)
}

// deleteFile deletes anything but a directory. Accepted race: what someone puts under
// the name between the look at it and its removal is taken for the entry that was seen.
func (a *applier) deleteFile(w *work.Worker, t *target, node *plan.Node) error {
	if a.Backup == nil && !a.KeepsForeign && a.burst == nil {
		return a.unlinkIn(w, t, node.Name, node.Type)
	}
	if _, err := a.openToChange(w, t); err != nil {
		return err
	}
	old, err := a.lookAtOld(w, t, node)
	if err != nil {
		return err
	}
	old.MayMove = a.burst == nil
	if !a.isMovedAway(old) {
		if err := a.save(w, old); err != nil {
			return err
		}
	}
	switch {
	case old.saving == trash.Moved:
	case a.burst != nil:
		err = a.setFileAside(w, t, old)
	default:
		err = a.unlinkIn(w, t, node.Name, node.Type)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.unsave(w, old)
		return err
	}
	a.noteGone(w, old)
	return nil
}

func (a *applier) unlinkIn(w *work.Worker, t *target, name string, entryType fsys.Type) error {
	dir, err := a.openToChange(w, t)
	if err != nil {
		return err
	}
	return unlink(dir, name, entryType)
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
