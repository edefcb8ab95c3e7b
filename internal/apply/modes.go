package apply

import (
	"cmp"
	"io/fs"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// This file handles the permissions of directories. They are set last, since a
// directory that ends read-only must be writable until then.

const ownerAll = 0o700

type pendingMode struct {
	dir *plan.Dir
	// node is nil if the directory only gets back the mode that it had.
	node *plan.Node
}

func (a *applier) setModeLater(dir *plan.Dir, node *plan.Node) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.modes = append(a.modes, pendingMode{dir: dir, node: node})
}

// open returns a handle to write through, and makes a read-only directory writable for now.
func (a *applier) open(w *work.Worker, dir *plan.Dir) (fsys.WriteDir, error) {
	handle, err := enter(&w.Dest, dir.Ref)
	if err != nil || dir.OldPerm&ownerAll == ownerAll {
		return handle, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.opened[dir] {
		// If this fails, the write may still succeed; if not, its error says more.
		a.opened[dir] = true
		if handle.SetPerm(dir.OldPerm|ownerAll) == nil {
			a.modes = append(a.modes, pendingMode{dir: dir})
		}
	}
	return handle, nil
}

// forget notes that a directory is gone, and so needs no mode back.
func (a *applier) forget(dir *plan.Dir) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.opened, dir)
}

// applyDirModes goes from the deepest up, as a mode may bar the way to what is below.
func (a *applier) applyDirModes(w *work.Worker) {
	slices.SortStableFunc(a.modes, func(x, y pendingMode) int { return cmp.Compare(y.dir.Ref.Depth, x.dir.Ref.Depth) })
	for _, pending := range a.modes {
		dir, node := pending.dir, pending.node
		if node == nil && !a.opened[dir] || node != nil && node.Op == plan.Create && !node.Done {
			continue // It was removed, or never got its name.
		}
		switch stored, err := setPerm(w, dir); {
		case err != nil:
			a.fail(w, "set the mode of", dir, "", err)
		case node == nil || node.Done:
		case node.Op == plan.Metadata && stored == dir.OldPerm:
			a.unstored.Add(1)
		default:
			a.done(node)
		}
	}
}

func setPerm(w *work.Worker, dir *plan.Dir) (stored fs.FileMode, err error) {
	handle, err := enter(&w.Dest, dir.Ref)
	if err == nil {
		err = handle.SetPerm(dir.Perm)
	}
	if err != nil {
		return 0, err
	}
	info, err := handle.Self()
	return info.Perm, err
}
