package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/source"
)

// auditDelay lets one audit cover many removed watches.
const auditDelay = 50 * time.Millisecond

// watched is a directory of a source or, if file is set, one file in a directory.
type watched struct {
	root    *source.Root
	filters source.Filters
	path    string
	// isDir has the subdirectories, since an event does not say what was removed.
	isDir map[string]bool
	// children has the subdirectories and followed links that are watched.
	children map[string]*watched
	// file is the real name of a file source or of a link's target, and alias
	// its name in the directory of the filters.
	file, alias string
	// arrival is set for a directory that appeared after the first watches were placed.
	arrival *arrival
	// placed says that it has its watch, and dropped that it needs none any more.
	placed, dropped bool
}

// isTop reports whether no parent's event would tell of the directory.
func (w *watched) isTop() bool { return w.file != "" || w.filters.Ref.At != nil }

func (t *tracker) watchRoot(root *source.Root) {
	if !root.FS.Caps().Disk {
		return
	}
	if root.At.Info.Type == fsys.Directory {
		t.watchDir(root, root.Filters)
	} else {
		t.watchFile(root, root.Filters, root.File, root.At)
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
	parent.isDir[name] = true
	if !t.matters(parent, name, true) {
		return false
	}
	filters := parent.filters.Enter(name)
	filters.Ref.At = target
	if target != nil && identity.Loops(parent.filters.Ref, target) {
		t.summary.distrust() // The pass will be refused.
	} else if !filters.NothingSelectable() && filters.Ref.Depth <= fsys.MaxDepth {
		parent.children[name] = t.watchDir(parent.root, filters)
	}
	return true
}

func (t *tracker) watchDir(root *source.Root, filters source.Filters) *watched {
	dir := &watched{
		root: root, filters: filters, path: filters.Ref.RealPath(""),
		isDir: map[string]bool{}, children: map[string]*watched{},
	}
	t.toWatch = append(t.toWatch, dir)
	return dir
}

// watchFile watches the directory, since editors save by renaming over the file.
func (t *tracker) watchFile(root *source.Root, filters source.Filters, alias string, at *fsys.Location) *watched {
	file := &watched{root: root, filters: filters, path: filepath.Dir(at.Path), file: filepath.Base(at.Path), alias: alias}
	t.toWatch = append(t.toWatch, file)
	return file
}

func (t *tracker) hasWork() bool { return t.summary.err == nil && len(t.toUnwatch)+len(t.toWatch) > 0 }

// step removes or places one watch. Removals come first: a directory that has moved
// keeps its watch under the old path, and until that goes, adding the new one does nothing.
func (t *tracker) step() {
	if last := len(t.toUnwatch) - 1; last >= 0 {
		_ = t.notifier.Remove(t.toUnwatch[last]) // The kernel has often dropped it already.
		t.toUnwatch = t.toUnwatch[:last]
		return
	}
	last := len(t.toWatch) - 1
	w := t.toWatch[last]
	t.toWatch = slices.Delete(t.toWatch, last, last+1)
	if w.dropped || !t.place(w) {
		return
	}
	// What changed before the watch was there has sent no event.
	if w.file != "" {
		t.markDirty(w, w.alias, false)
	} else {
		t.adoptEntries(w)
	}
}

// adoptEntries lists a directory that has its watch, so that nothing can slip in between.
func (t *tracker) adoptEntries(dir *watched) {
	t.summary.relevant = true
	entries, err := t.cursor.List(dir.filters.Ref)
	if err != nil {
		t.unwatch(dir)
		t.missed(dir, err)
		return
	}
	if t.tree.Git && !dir.isTop() && slices.ContainsFunc(entries, isGitDir) {
		t.enterRepository(dir)
	}
	_ = dir.filters.ReadGitignore(&t.cursor) // The pass will report what cannot be read.
	for _, entry := range entries {
		t.adoptFound(dir, entry)
	}
}

func isGitDir(entry fsys.Entry) bool { return entry.Name == gitDir }

func (t *tracker) place(w *watched) bool {
	// A second Add, if the path has come to lead to another watched directory,
	// would make fsnotify panic in Remove.
	var err error
	if len(t.watches[w.path]) == 0 {
		err = t.notifier.Add(w.path)
	}
	// A file may stay readable in a directory that can never be watched.
	isClosedDir := errors.Is(err, fs.ErrPermission) && w.file == ""
	switch {
	case err == nil:
		w.placed = true
		t.watches[w.path] = append(t.watches[w.path], w)
	case fsys.Absent(err), errors.Is(err, syscall.ELOOP), isClosedDir:
		t.missed(w, err)
	default:
		t.summary.err = err
	}
	return err == nil
}

// missed sees to it that a directory is tried again. If it is merely gone, its
// parent's watch will tell when it is back.
func (t *tracker) missed(w *watched, err error) {
	if w.isTop() || !fsys.Absent(err) {
		t.summary.distrust()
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
	delete(t.rechecks, w)
	w.dropped = true
	if !w.placed {
		return
	}
	w.placed = false
	t.watches[w.path] = slices.DeleteFunc(t.watches[w.path], func(other *watched) bool { return other == w })
	if len(t.watches[w.path]) == 0 {
		delete(t.watches, w.path)
		t.toUnwatch = append(t.toUnwatch, w.path)
	}
	if t.auditDue == nil {
		t.auditDue = time.After(auditDelay)
	}
}

// audit looks for a lost watch. If a directory is found at its new path before the
// event of its move is read, both paths share one watch, which goes with the old.
func (t *tracker) audit() {
	t.auditDue = nil
	live := t.notifier.WatchList()
	if len(live) == len(t.watches) {
		return
	}
	isLive := make(map[string]bool, len(live))
	for _, path := range live {
		isLive[path] = true
	}
	for path := range t.watches {
		if isLive[path] {
			continue
		}
		if _, err := os.Lstat(path); err == nil { // Otherwise its event is on the way.
			t.summary.distrust()
			return
		}
	}
}
