package watch

import (
	"path/filepath"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
)

// This file looks after what changes without an event: where a followed link
// leads, and what a repository inside a source tracks.

// rechecksPerTick keeps an idle watcher cheap, however many there are.
const rechecksPerTick = 8

// recheck makes a few of the checks, which the map's order picks at random.
func (t *tracker) recheck() {
	left := rechecksPerTick
	for w, hasChanged := range t.rechecks {
		if hasChanged() {
			delete(t.rechecks, w)
			t.summary.distrust()
			return
		}
		left--
		if left == 0 {
			return
		}
	}
}

// enterRepository notes that a directory is the top of a submodule, or of another repository.
func (t *tracker) enterRepository(dir *watched) {
	dir.filters.DropIgnoreRules() // Those of the outer repository end here.
	describe := func() string {
		var d description
		d.addRepository(dir.root.FS, dir.path)
		return d.String()
	}
	before := describe()
	t.rechecks[dir] = func() bool { return describe() != before }
}

// link is a followed link, and where it led.
type link struct {
	path   string
	target *fsys.Location
}

func (l link) hasMoved() bool {
	was := l.target
	now, err := fsys.Locate(was.FS, l.path)
	if err != nil || now.Info.Type != was.Info.Type {
		return true
	}
	isOtherDir := now.Info.Type == fsys.Directory && now.Info.ID != was.Info.ID
	return isOtherDir || !slices.EqualFunc(now.Ancestors, was.Ancestors, isSameStep)
}

func isSameStep(a, b fsys.Ancestor) bool { return a.Name == b.Name && a.Dir.ID == b.Dir.ID }

// adoptLink watches what a link leads to, and reports whether that matters.
func (t *tracker) adoptLink(parent *watched, name string) (matters bool) {
	if !t.matters(parent, name, false) && !t.matters(parent, name, true) {
		return false
	}
	target, err := parent.filters.Resolve(name)
	if err != nil || !target.Exists() {
		t.summary.distrust() // No event would tell that the target has come.
		return true
	}
	_, isInDest := identity.Within(target, t.tree.Dest)
	switch {
	case isInDest:
		return true
	case target.Info.Type == fsys.Directory:
		matters = t.adoptDir(parent, name, target)
	case t.matters(parent, name, false):
		matters = true
		parent.children[name] = t.watchFile(parent.root, parent.filters, name, target)
	}
	if child := parent.children[name]; child != nil {
		t.rechecks[child] = link{path: filepath.Join(parent.path, name), target: target}.hasMoved
	}
	return matters
}
