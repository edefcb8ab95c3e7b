package watch

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/source"
)

// linksPerRecheck keeps an idle watcher cheap, however many links it follows.
const linksPerRecheck = 8

// watched is a directory of a source or, if file is set, one file in a directory.
type watched struct {
	root  *source.Root
	scope source.Scope
	path  string
	// isDir has the subdirectories, since an event does not say what was removed.
	isDir map[string]bool
	// children has the subdirectories and followed links that are watched.
	children map[string]*watched
	// file is the real name of a file source or of a link's target, and alias
	// its name in scope's directory.
	file, alias string
}

// isTop reports whether no parent's event would tell of the directory.
func (w *watched) isTop() bool { return w.file != "" || w.scope.Ref.At != nil }

// link is a followed link, and where it led.
type link struct {
	path   string
	target *fsys.Location
}

func (l link) hasMoved() bool {
	was := l.target
	now, err := fsys.Locate(was.FS, l.path)
	return err != nil || !slices.EqualFunc(now.Ancestors, was.Ancestors, isSameStep) || now.Info.Type != was.Info.Type ||
		now.Info.Type == fsys.Directory && now.Info.ID != was.Info.ID
}

func isSameStep(a, b fsys.Ancestor) bool { return a.Name == b.Name && a.Dir.ID == b.Dir.ID }

// recheckLinks looks at a few links, which the map's order picks at random. No
// event tells that something on the way to a target has changed.
func (t *tracker) recheckLinks() news {
	left := linksPerRecheck
	for w, l := range t.links {
		if l.hasMoved() {
			delete(t.links, w)
			return news{relevant: true, stale: true}
		}
		if left--; left == 0 {
			break
		}
	}
	return news{}
}

func (t *tracker) watchRoot(root *source.Root) {
	switch {
	case !root.FS.Caps().Disk:
	case root.At.Info.Type == fsys.Directory:
		t.watchDir(root, root.Scope)
	default:
		t.watchFile(root, root.Scope, root.File, root.At)
	}
}

// adopt gives an entry a watch if it needs one, and reports whether it matters.
func (t *tracker) adopt(parent *watched, entry fsys.Entry) bool {
	if entry.Type == fsys.Symlink && parent.root.Symlinks == option.SymlinksFollow {
		return t.adoptLink(parent, entry.Name)
	}
	if entry.Type != fsys.Directory {
		return t.matters(parent, entry.Name, false)
	}
	return t.adoptDir(parent, entry.Name, nil)
}

// adoptDir takes a subdirectory or, unless target is nil, a link to a directory.
func (t *tracker) adoptDir(parent *watched, name string, target *fsys.Location) bool {
	if parent.isDir[name] = true; !t.matters(parent, name, true) {
		return false
	}
	scope := parent.scope.Enter(name)
	if scope.Ref.At = target; target != nil && parent.scope.Ref.Loops(target) {
		t.distrust() // The pass will be refused.
	} else if !scope.NothingSelectable() && scope.Ref.Depth <= fsys.MaxDepth {
		parent.setChild(name, t.watchDir(parent.root, scope))
	}
	return true
}

func (t *tracker) adoptLink(parent *watched, name string) (matters bool) {
	if !t.matters(parent, name, false) && !t.matters(parent, name, true) {
		return false
	}
	target, err := parent.scope.Resolve(name)
	if err != nil || !target.Exists() {
		t.distrust() // No event would tell that the target has come.
		return true
	}
	switch _, inside := target.Within(t.tree.Dest); {
	case inside:
		return true
	case target.Info.Type == fsys.Directory:
		matters = t.adoptDir(parent, name, target)
	case t.matters(parent, name, false):
		matters = true
		parent.setChild(name, t.watchFile(parent.root, parent.scope, name, target))
	}
	if child := parent.children[name]; child != nil {
		t.links[child] = link{path: filepath.Join(parent.path, name), target: target}
	}
	return matters
}

func (w *watched) setChild(name string, child *watched) {
	if child != nil {
		w.children[name] = child
	}
}

// watchDir watches first and lists then, so that nothing can slip in between.
func (t *tracker) watchDir(root *source.Root, scope source.Scope) *watched {
	dir := &watched{
		root: root, scope: scope, path: scope.Ref.RealPath(""),
		isDir: map[string]bool{}, children: map[string]*watched{},
	}
	if !t.watch(dir) {
		return nil
	}
	_ = dir.scope.ReadGitignore(&t.cursor) // The pass will report what cannot be read.
	entries, err := t.cursor.List(scope.Ref)
	if err != nil {
		t.unwatch(dir)
		t.missed(dir, err)
		return nil
	}
	for _, entry := range entries {
		if entry.Type == fsys.File && t.budget == 0 {
			continue
		}
		if t.adopt(dir, entry) && t.budget > 0 {
			t.budget--
			t.hint(dir, entry.Name, dir.isDir[entry.Name])
		}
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
	// A second Add, if the path has come to lead to another watched directory,
	// would make fsnotify panic in Remove.
	var err error
	if len(t.watches[w.path]) == 0 {
		err = addWatch(t.notifier, w.path)
	}
	switch {
	case err == nil:
		t.watches[w.path] = append(t.watches[w.path], w)
	// A file may stay readable in a directory that can never be watched.
	case fsys.Absent(err), errors.Is(err, syscall.ELOOP), errors.Is(err, fs.ErrPermission) && w.file == "":
		t.missed(w, err)
	default:
		t.err = err
	}
	return err == nil
}

// missed sees to it that a directory is tried again. If it is merely gone, its
// parent's watch will tell when it is back.
func (t *tracker) missed(w *watched, err error) {
	if w.isTop() || !fsys.Absent(err) {
		t.distrust()
	}
}

func (t *tracker) unwatchChild(parent *watched, name string) {
	if child := parent.children[name]; child != nil {
		delete(parent.children, name)
		t.unwatch(child)
	}
}

func (t *tracker) unwatch(w *watched) {
	for _, child := range w.children {
		t.unwatch(child)
	}
	delete(t.links, w)
	t.watches[w.path] = slices.DeleteFunc(t.watches[w.path], func(other *watched) bool { return other == w })
	if len(t.watches[w.path]) == 0 {
		delete(t.watches, w.path)
		_ = t.Remove(w.path) // The kernel has often dropped it already.
	}
}
