package watch

import (
	"path/filepath"
	"slices"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/source"
)

const gitDir = ".git"

func (t *tracker) readEvents() {
	events, lost := t.queue.take()
	if lost {
		t.summary.distrust()
	}
	if len(events) > 0 {
		t.cursor.Close() // Its directories may have moved.
	}
	for _, event := range events {
		path := filepath.Clean(event.Name)
		if !changesName(event.Op) && t.logs.has(path) {
			continue
		}
		t.dirChanged(path, event.Op)
		t.entryChanged(filepath.Dir(path), filepath.Base(path), event.Op)
	}
}

// changesName reports whether a name may lead to something else after an event.
func changesName(op fsnotify.Op) bool {
	return op.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename)
}

// dirChanged handles an event about a watched directory itself, if no parent's watch tells of that.
func (t *tracker) dirChanged(path string, op fsnotify.Op) {
	for _, w := range t.watches[path] {
		switch {
		case !w.isTop():
			continue
		case op.Has(fsnotify.Rename | fsnotify.Remove):
			t.summary.distrust()
		case op.Has(fsnotify.Chmod) && w.file == "":
			t.summary.requireFull()
		}
	}
}

// entryChanged handles an event about a name in a watched directory.
func (t *tracker) entryChanged(dir, name string, op fsnotify.Op) {
	parents := slices.Clone(t.watches[dir])
	if changesName(op) {
		for _, parent := range parents {
			t.unwatchChild(parent, name)
		}
	}
	for _, parent := range parents {
		switch {
		case parent.file == name:
			t.markDirty(parent, parent.alias, false)
		case parent.file == "" && t.revisit(parent, name, op):
			t.markDirty(parent, name, parent.isDir[name])
		default:
			continue
		}
		t.summary.removing = t.summary.removing || op.Has(fsnotify.Remove)
	}
}

// revisit reports whether a name matters, as it was before an event or as it is now.
func (t *tracker) revisit(parent *watched, name string, op fsnotify.Op) bool {
	if t.holdsRules(name, op) {
		t.summary.distrust()
	}
	wasDir := parent.isDir[name]
	if wasDir && op == fsnotify.Write {
		return false // Windows says so when an entry changes, even an excluded one.
	}
	existed := wasDir || !op.Has(fsnotify.Create)
	mattered := existed && t.matters(parent, name, wasDir)
	if !changesName(op) {
		return mattered
	}
	if wasDir && mattered {
		t.summary.requireFull() // No event names what was in it.
		t.dirLeft = true
	}
	delete(parent.isDir, name)
	info, err := t.cursor.Stat(parent.filters.Ref, name)
	if err != nil {
		if !fsys.Absent(err) {
			t.summary.distrust()
		}
		return mattered
	}
	matters := t.adopt(parent, fsys.Entry{Name: name, Type: info.Type})
	if child := parent.children[name]; child != nil {
		child.arrival = newArrival(t.dirLeft)
		t.dirLeft = false
	}
	return matters || mattered
}

// holdsRules reports whether an event changes the filters of its directory.
func (t *tracker) holdsRules(name string, op fsnotify.Op) bool {
	isGitignore := name == source.GitignoreName && (t.tree.Gitignore || t.tree.Git)
	isRepository := name == gitDir && t.tree.Git && changesName(op)
	return isGitignore || isRepository
}

// matters reports whether the source could give an entry, or something in it.
func (t *tracker) matters(parent *watched, name string, isDir bool) bool {
	if parent.filters.Exclusion(name, isDir).Excludes() || t.isOutput(filepath.Join(parent.path, name)) {
		return false
	}
	if parent.filters.Includes(name) {
		return true
	}
	below := parent.filters.Enter(name)
	return isDir && !below.NothingSelectable()
}

// isOutput goes by path, since the outputs may not exist yet.
func (t *tracker) isOutput(path string) bool {
	return slices.ContainsFunc(t.tree.Outputs(), func(output *fsys.Location) bool { return output.Path == path })
}

// markDirty notes where an entry that has changed lands in the destination.
func (t *tracker) markDirty(parent *watched, name string, isDir bool) {
	t.summary.relevant = true
	target, lands := parent.root.Target(parent.filters.Ref.PathOf(name), isDir)
	// Only a full pass can tell what an archive holds, or where the hook puts a file.
	if !lands || parent.root.Unpack || t.tree.EachFile != nil {
		t.summary.requireFull()
		return
	}
	t.summary.paths = append(t.summary.paths, target)
}
