package watch

import (
	"path/filepath"
	"slices"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/source"
)

// This file turns events into news. tracker_watches.go places the watches.

// hintsPerNewDir bounds how much of a new directory a quick pass is asked to copy.
const hintsPerNewDir = 256

// tracker keeps a watch on every directory of the sources in which something
// can be selected, and turns events into hints. It never trusts an event's
// story: it looks at what is under the name now.
type tracker struct {
	*notifier
	tree   *source.Tree
	cursor fsys.Cursor
	// watches lists, by real path, who has an interest in each watched directory.
	watches map[string][]*watched
	links   map[*watched]link
	news    news
	// budget is how many more entries of a new directory become hints.
	budget int
	// err is why events cannot be had.
	err error
}

// news is what a batch of events amounts to.
type news struct {
	// relevant says that a full pass is needed.
	relevant bool
	// paths are in the destination, and worth a look first.
	paths []string
	// removing says that something was deleted, and so more may be about to be.
	removing bool
	// stale says that the watches must be built again before that pass.
	stale bool
}

// newTracker takes the tree over.
func newTracker(tree *source.Tree) (*tracker, error) {
	tree.Close() // Only its filters are needed, not its archives.
	n, err := newNotifier()
	if err != nil {
		return nil, err
	}
	t := &tracker{
		notifier: n, tree: tree, cursor: fsys.Cursor{Capacity: 4},
		watches: map[string][]*watched{}, links: map[*watched]link{},
	}
	defer t.cursor.Close()
	for _, root := range tree.Roots {
		t.watchRoot(root)
	}
	if t.err != nil {
		t.close()
		return nil, t.err
	}
	return t, nil
}

// take reads the queued events.
func (t *tracker) take() news {
	defer t.cursor.Close() // An open directory would delay the event of its removal.
	events, lost := t.notifier.take()
	if t.news = (news{}); lost {
		t.distrust()
	}
	for _, event := range events {
		path := filepath.Clean(event.Name)
		t.dirChanged(path, event.Op)
		t.entryChanged(filepath.Dir(path), filepath.Base(path), event.Op)
	}
	return t.news
}

// distrust says that some change may go unheard with the watches as they are.
func (t *tracker) distrust() { t.news.relevant, t.news.stale = true, true }

// dirChanged handles an event about a watched directory itself.
func (t *tracker) dirChanged(path string, op fsnotify.Op) {
	for _, w := range t.watches[path] {
		switch {
		// After a rename, fsnotify may hold one watch under two paths, and lose it with either.
		case op.Has(fsnotify.Rename), op.Has(fsnotify.Remove) && w.isTop():
			t.distrust()
		case op.Has(fsnotify.Chmod) && w.isTop() && w.file == "":
			t.news.relevant = true
		}
	}
}

// entryChanged handles an event about a name in a watched directory.
func (t *tracker) entryChanged(dir, name string, op fsnotify.Op) {
	parents := slices.Clone(t.watches[dir])
	if moves(op) {
		// All must let go of the old watch before any can add a new one at its path.
		for _, parent := range parents {
			t.unwatchChild(parent, name)
		}
	}
	for _, parent := range parents {
		switch {
		case parent.file == name:
			t.hint(parent, parent.alias, false)
		case parent.file == "" && t.revisit(parent, name, op):
			t.hint(parent, name, parent.isDir[name])
		default:
			continue
		}
		t.news.removing = t.news.removing || op.Has(fsnotify.Remove)
	}
}

func moves(op fsnotify.Op) bool { return op.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename) }

// revisit reports whether a name matters, as it was before an event or as it is now.
func (t *tracker) revisit(parent *watched, name string, op fsnotify.Op) bool {
	if name == source.GitignoreName && (t.tree.Gitignore || t.tree.Git) {
		t.distrust()
	}
	wasDir := parent.isDir[name]
	mattered := (wasDir || !op.Has(fsnotify.Create)) && t.matters(parent, name, wasDir)
	if !moves(op) {
		return mattered
	}
	delete(parent.isDir, name)
	info, err := t.cursor.Stat(parent.scope.Ref, name)
	if err != nil {
		if !fsys.Absent(err) {
			t.distrust()
		}
		return mattered
	}
	t.budget = hintsPerNewDir
	return t.adopt(parent, fsys.Entry{Name: name, Type: info.Type}) || mattered
}

// matters reports whether the source could give an entry, or something in it.
func (t *tracker) matters(parent *watched, name string, isDir bool) bool {
	if parent.scope.Exclusion(name, isDir).Excludes() || t.isOutput(filepath.Join(parent.path, name)) {
		return false
	}
	if parent.scope.Includes(name) {
		return true
	}
	below := parent.scope.Enter(name)
	return isDir && !below.NothingSelectable()
}

// isOutput goes by path, since the outputs may not exist yet.
func (t *tracker) isOutput(path string) bool {
	return path == t.tree.Dest.Path || t.tree.Backup != nil && path == t.tree.Backup.Path
}

func (t *tracker) hint(parent *watched, name string, isDir bool) {
	t.news.relevant = true
	if parent.root.Unpack || t.tree.EachFile != nil {
		return // Only a full pass can tell where the change lands.
	}
	if target, ok := parent.root.Target(parent.scope.Ref.PathOf(name), isDir); ok {
		t.news.paths = append(t.news.paths, target)
	}
}
