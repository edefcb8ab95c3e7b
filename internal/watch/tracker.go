package watch

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/source"
)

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
	news    news
	// budget is how many more entries of a new directory become hints.
	budget int
	// err is why some directory cannot be watched.
	err error
}

// watched is a directory of a source or, if file is set, one file in a directory.
type watched struct {
	root  *source.Root
	scope source.Scope
	path  string
	// children has every subdirectory and followed link; nil for one with no watch.
	children map[string]*watched
	// file is the real name of a file source or of a link's target, and alias
	// its name in scope's directory.
	file, alias string
}

// news is what a batch of events amounts to.
type news struct {
	// relevant says that a full pass is needed.
	relevant bool
	// paths are in the destination, and worth a look first.
	paths []string
	// removing says that something was deleted, and so more may be about to be.
	removing bool
	// stale says that the watches can no longer be trusted.
	stale bool
}

// newTracker takes the tree over.
func newTracker(tree *source.Tree) (*tracker, error) {
	tree.Close() // Only its filters are needed, not its archives.
	n, err := newNotifier()
	if err != nil {
		return nil, err
	}
	t := &tracker{notifier: n, tree: tree, watches: map[string][]*watched{}, cursor: fsys.Cursor{Capacity: 4}}
	defer t.cursor.Close()
	for _, root := range tree.Roots {
		switch {
		case !root.FS.Abilities().Disk:
		case root.At.Info.Type == fsys.Directory:
			t.watchDir(root, root.Scope)
		default:
			t.watchFile(root, root.Scope, root.File, root.At)
		}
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
	t.news = news{relevant: lost, stale: lost}
	for _, event := range events {
		t.handle(event)
	}
	return t.news
}

func (t *tracker) handle(event fsnotify.Event) {
	path := filepath.Clean(event.Name)
	moved := event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename)
	for _, self := range t.watches[path] {
		// Nobody watches the parent of a root. And after a rename, fsnotify may
		// hold one watch under two paths, and lose it with either.
		isTop := self.file != "" || self.scope.Place.At != nil
		if event.Has(fsnotify.Rename) || isTop && event.Has(fsnotify.Remove) {
			t.news.relevant, t.news.stale = true, true
		}
		t.news.relevant = t.news.relevant || isTop && self.file == "" && event.Has(fsnotify.Chmod)
	}
	name := filepath.Base(path)
	parents := slices.Clone(t.watches[filepath.Dir(path)])
	for _, parent := range parents {
		if child := parent.children[name]; child != nil && moved {
			t.unwatch(child)
			parent.children[name] = nil
		}
	}
	for _, parent := range parents {
		relevant := parent.file == name
		if relevant {
			t.hint(parent, parent.alias, false)
		} else if parent.file == "" {
			relevant = t.revisit(parent, name, moved)
		}
		t.news.removing = t.news.removing || relevant && event.Has(fsnotify.Remove)
	}
}

// revisit looks at a name that an event mentions, and reports whether it matters.
func (t *tracker) revisit(parent *watched, name string, moved bool) bool {
	if name == source.GitignoreName && t.tree.Gitignore {
		t.news.relevant, t.news.stale = true, true
	}
	child, wasDir := parent.children[name]
	entry := fsys.Entry{Name: name, Type: fsys.File}
	if moved || wasDir {
		info, _ := t.cursor.Stat(parent.scope.Place, name)
		entry.Type = info.Type
	}
	if entry.Type == fsys.Missing {
		delete(parent.children, name)
	} else if child == nil {
		t.budget = hintsPerNewDir
		t.adopt(parent, entry)
	}
	_, isDir := parent.children[name]
	relevant := t.matters(parent, name, isDir) && entry.Type != fsys.Missing || t.matters(parent, name, wasDir) && (wasDir || !isDir)
	if relevant {
		t.hint(parent, name, entry.Type == fsys.Directory)
	}
	return relevant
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
	return isDir && !below.Barren()
}

// isOutput goes by path, since the destination may not exist yet.
func (t *tracker) isOutput(path string) bool {
	return path == t.tree.Dest.Path || t.tree.Backup != nil && path == t.tree.Backup.Path
}

func (t *tracker) hint(parent *watched, name string, isDir bool) {
	t.news.relevant = true
	if parent.root.Unzip || t.tree.EachFile != nil {
		return // Only a full pass can tell where the change lands.
	}
	if target, ok := parent.root.Target(parent.scope.Place.PathOf(name), isDir); ok {
		t.news.paths = append(t.news.paths, target)
	}
}

// adopt watches an entry of a watched directory, if it needs a watch of its own.
func (t *tracker) adopt(parent *watched, entry fsys.Entry) {
	follows := entry.Type == fsys.Symlink && parent.root.Symlinks == option.SymlinksFollow
	if entry.Type != fsys.Directory && !follows {
		delete(parent.children, entry.Name)
		return
	}
	parent.children[entry.Name] = nil
	if !t.matters(parent, entry.Name, !follows) && !t.matters(parent, entry.Name, true) {
		return
	}
	scope := parent.scope.Enter(entry.Name)
	if follows {
		target, err := parent.scope.Resolve(entry.Name)
		if err != nil || !target.Exists() || parent.scope.Place.Loops(target) {
			return // The pass is refused, and the watches are built again before the next.
		}
		if _, inside := target.Within(t.tree.Dest); inside {
			return
		}
		if target.Info.Type != fsys.Directory {
			parent.children[entry.Name] = t.watchFile(parent.root, parent.scope, entry.Name, target)
			return
		}
		scope.Place.At = target
	}
	if !scope.Barren() && scope.Place.Depth <= fsys.MaxDepth {
		parent.children[entry.Name] = t.watchDir(parent.root, scope)
	}
}

// watchDir watches first and lists then, so that nothing can slip in between.
func (t *tracker) watchDir(root *source.Root, scope source.Scope) *watched {
	dir := &watched{root: root, scope: scope, path: scope.Place.RealPath(""), children: map[string]*watched{}}
	if !t.watch(dir) {
		return nil
	}
	_ = dir.scope.ReadGitignore(&t.cursor) // Here and below, the pass will report what cannot be read.
	entries, err := t.cursor.List(scope.Place)
	if err != nil {
		t.unwatch(dir)
		t.news.stale = true
		return nil
	}
	for _, entry := range entries {
		if isDir := entry.Type == fsys.Directory; t.budget > 0 && t.matters(dir, entry.Name, isDir) {
			t.budget--
			t.hint(dir, entry.Name, isDir)
		}
		t.adopt(dir, entry)
	}
	return dir
}

// watchFile watches the directory, since editors save by renaming over the file.
func (t *tracker) watchFile(root *source.Root, scope source.Scope, alias string, at *fsys.Location) *watched {
	file := &watched{root: root, scope: scope, path: filepath.Dir(at.Path), file: filepath.Base(at.Path), alias: alias}
	if !t.watch(file) {
		return nil
	}
	return file
}

func (t *tracker) watch(w *watched) bool {
	if t.err != nil {
		return false
	}
	if err := addWatch(t.Watcher, w.path); err != nil {
		// An event will tell when a directory that is gone or closed is there for us again.
		if !fsys.Absent(err) && !errors.Is(err, syscall.ELOOP) && (!errors.Is(err, fs.ErrPermission) || w.file != "") {
			t.err = err
		}
		return false
	}
	t.watches[w.path] = append(t.watches[w.path], w)
	return true
}

func (t *tracker) unwatch(w *watched) {
	for _, child := range w.children {
		if child != nil {
			t.unwatch(child)
		}
	}
	if t.watches[w.path] = slices.DeleteFunc(t.watches[w.path], func(other *watched) bool { return other == w }); len(t.watches[w.path]) == 0 {
		delete(t.watches, w.path)
		_ = t.Remove(w.path) // The kernel has often dropped it already.
	}
}
