package source

import (
	"sync"

	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/work"
)

// This file finds a directory of the destination below the top of a source, where
// a mount on either side can put it.

// mounts holds the mount points that the walk has met in the sources.
type mounts struct {
	mu   sync.Mutex
	dirs []*identity.Dir
}

func (m *mounts) add(dir *identity.Dir) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dirs = append(m.dirs, dir)
}

// HasMounts reports whether the finished walk has met a mount point.
func (t *Tree) HasMounts() bool { return len(t.mounts.dirs) > 0 }

// FindAlias returns the directory of a source that is dest under another path, or nil.
// If dest is a mount point, that could be any, so the sources are walked again.
func (t *Tree) FindAlias(w *work.Worker, dest *identity.Dir) *identity.Dir {
	for _, mount := range t.mounts.dirs {
		if t.isAlias(mount, dest) {
			return mount
		}
	}
	for _, root := range t.Roots {
		if !dest.Info.Mount || root.File != "" || root.Unpack {
			continue
		}
		if found := t.findAliasBelow(w, root.Filters, dest); found != nil {
			return found
		}
	}
	return nil
}

// findAliasBelow passes over what cannot be read, which the walk has reported.
func (t *Tree) findAliasBelow(w *work.Worker, filters Filters, dest *identity.Dir) *identity.Dir {
	if w.Err() != nil || filters.NothingSelectable() {
		return nil
	}
	dir, err := filters.Identify(w)
	if err != nil || t.IsOutput(dir) {
		return nil
	}
	if t.isAlias(dir, dest) {
		return dir
	}
	for _, below := range filters.subdirs(&w.Source) {
		if found := t.findAliasBelow(w, below, dest); found != nil {
			return found
		}
	}
	return nil
}

func (t *Tree) isAlias(dir, dest *identity.Dir) bool {
	verdict := identity.Compare(dir, dest)
	if verdict != identity.Unknown {
		return verdict == identity.Same
	}
	isSuspect := dir.Info.ID.Inode == dest.Info.ID.Inode || identity.SameTime(dir, dest)
	return isSuspect && t.Probe.Confirm(dir, dest)
}
