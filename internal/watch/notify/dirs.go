package notify

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
)

// This file keeps the tree of watched directories in step with the sources.

const gitDir = ".git"

// dir is a directory of a source or, if file is set, one file in a directory.
type dir struct {
	root   *source.Root
	parent *dir
	// path is real, and name is what the parent calls it.
	path, name string
	// file is the real name of a file source, or of a link's target.
	file string
	// filters are those of the directory that has the name, for a file. To save memory,
	// they are nil for a directory without children or rules: filtersOf derives them.
	filters *source.Filters
	// children has the subdirectories and followed links that are watched.
	children map[string]*dir
	// These fingerprint which directory it is, its own ignore rules, and its entries that matter.
	identity, rules, contents record.Hash
	// newTree is set, until its first scan, for a directory that an event told of.
	newTree *newTree
	// isScanned says that it is in Tracker.watches, and isDropped that it has no use any more.
	isScanned, isDropped bool
}

// isTop reports whether no parent's event would tell of the directory.
func (d *dir) isTop() bool { return d.file != "" || (d.filters != nil && d.filters.Ref.At != nil) }

func (t *Tracker) addRoot(root *source.Root) {
	if !root.FS.Caps().Disk {
		return
	}
	top := &dir{root: root, name: root.File, filters: new(root.Filters)}
	top.path, top.file = watchedPath(root.At)
	t.tops = append(t.tops, top)
	t.toWatch = append(t.toWatch, top)
}

// watchedPath has a file watched through its directory, since editors save by renaming over it.
func watchedPath(at *fsys.Location) (dir, file string) {
	if at.Info.Type == fsys.Directory {
		return at.Path, ""
	}
	return filepath.Dir(at.Path), filepath.Base(at.Path)
}

// filtersOf returns nil for a directory that is no longer of use.
func (t *Tracker) filtersOf(d *dir) *source.Filters {
	if d.isDropped {
		return nil
	}
	if d.filters != nil {
		return d.filters
	}
	step := d.parent.filters.Step(fsys.Entry{Name: d.name, Type: fsys.Directory})
	if !step.Enters() { // The SkipDir hook has changed its mind.
		return nil
	}
	return &step.Below
}

// matters reports whether the source could give an entry, or something in it.
func (t *Tracker) matters(parent *dir, step *source.Step) bool {
	if step.Type == fsys.Directory && t.isOutput(filepath.Join(parent.path, step.Name)) {
		return false
	}
	if archive := t.tree.Archive; archive != nil && archive.Path == filepath.Join(parent.path, step.Name) {
		return false
	}
	return step.Selected() || step.Enters() || step.Err != nil
}

// isOutput goes by path, since the outputs may not exist yet.
func (t *Tracker) isOutput(path string) bool {
	return slices.ContainsFunc(t.tree.Outputs(), func(output *fsys.Location) bool { return output.Path == path })
}

func (t *Tracker) isInDest(at *fsys.Location) bool {
	if t.tree.Dest == nil { // It is an archive.
		return false
	}
	_, isInside := identity.Within(at, t.tree.Dest)
	return isInside
}

// watchEntry gives an entry the watch that it needs now, and returns that if it is new.
func (t *Tracker) watchEntry(parent *dir, filters *source.Filters, step *source.Step, id fsys.ID) *dir {
	needsWatch := step.Enters()
	which := record.Hash(0).ID(id)
	if step.Target != nil {
		needsWatch = (needsWatch || step.Type != fsys.Directory) && !t.isInDest(step.Target) && step.Err == nil
		which = Fingerprint(step.Target.FS, step.Target.Path, false)
	}
	if old := parent.children[step.Name]; old != nil && needsWatch && old.identity == which {
		return nil
	}
	t.dropChild(parent, step.Name)
	if !needsWatch {
		return nil
	}
	child := &dir{root: parent.root, parent: parent, name: step.Name, identity: which}
	switch {
	case step.Target == nil:
		child.path = filepath.Join(parent.path, step.Name)
		child.name = filepath.Base(child.path) // It shares the path's memory.
	case step.Type == fsys.Directory:
		child.path, child.filters = step.Target.Path, new(step.Below)
	default:
		child.filters = filters
		child.path, child.file = watchedPath(step.Target)
	}
	if parent.children == nil {
		parent.children, parent.filters = map[string]*dir{}, filters
	}
	parent.children[child.name] = child
	t.toWatch = append(t.toWatch, child)
	return child
}

// dropChild reports whether a name had a watch.
func (t *Tracker) dropChild(parent *dir, name string) bool {
	child := parent.children[name]
	if child == nil {
		return false
	}
	delete(parent.children, name)
	t.drop(child)
	t.changes.NeedsFull = true // No event names what was in it.
	t.dirLeft, t.lastDropped = child, child.path
	t.auditSoon()
	return true
}

func (t *Tracker) drop(d *dir) {
	for _, child := range d.children {
		t.drop(child)
	}
	d.isDropped = true
	delete(t.changed, d)
	delete(t.polled, d)
	delete(t.openForWriting, d)
	if !d.isScanned {
		return
	}
	t.watches[d.path] = slices.DeleteFunc(t.watches[d.path], func(other *dir) bool { return other == d })
	if len(t.watches[d.path]) == 0 {
		delete(t.watches, d.path)
		delete(t.unwatched, d.path)
		t.old.add(d)
	}
}

// hasWork reports whether step has something to do.
func (t *Tracker) hasWork() bool {
	return t.watchErr == nil && (len(t.toWatch) > 0 || t.old.areDue)
}

// step places one watch or, when there is none to place, removes one.
func (t *Tracker) step() {
	if len(t.toWatch) == 0 {
		t.removeOldWatch(pop(&t.old.paths))
		return
	}
	d := pop(&t.toWatch)
	if d.isDropped {
		return
	}
	// A directory that has moved keeps its watch under the old path, and until that goes,
	// adding the new one does nothing. Where no identity tells, the audit finds the loss.
	t.removeOldWatch(t.old.byIdentity[d.identity])
	t.removeOldWatch(d.path)
	// A second Add, if the path has come to lead to another watched directory,
	// would make fsnotify panic in Remove.
	if len(t.watches[d.path]) == 0 {
		t.watch(d.path)
	}
	t.watches[d.path] = append(t.watches[d.path], d)
	t.scan(d, afterChange) // After the watch, so that nothing can slip in between.
	d.isScanned = true
	d.newTree = nil
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	item := (*stack)[last]
	*stack = slices.Delete(*stack, last, last+1)
	return item
}

// watch leaves a directory to be polled if the trouble is only that directory's.
func (t *Tracker) watch(path string) {
	err := t.notifier.Add(path)
	switch {
	case err == nil:
		delete(t.unwatched, path)
	case fsys.Absent(err), errors.Is(err, syscall.ELOOP), errors.Is(err, fs.ErrPermission), errors.Is(err, errMustPoll):
		t.unwatched[path] = true
	default:
		// A limit may be used up by the watches of directories that have left. Only a new tracker can tell.
		t.watchErr = err
		t.changes.Outdated = true
	}
}

// scan reads a directory, brings its children and its fingerprint up to date, and
// reports whether that has changed.
func (t *Tracker) scan(d *dir, reason scanReason) (hasChanged bool) {
	filters := t.filtersOf(d)
	if filters == nil {
		return false
	}
	if reason == afterChange {
		delete(t.openForWriting, d)
	}
	before := d.contents
	var mustPoll bool
	if d.file == "" {
		d.contents, mustPoll = t.scanEntries(d, filters, reason)
	} else {
		d.contents = t.scanFile(d, reason)
	}
	delete(t.changed, d)
	if recentUntil := t.polled[d]; mustPoll || t.unwatched[d.path] || time.Now().Before(recentUntil) {
		t.polled[d] = recentUntil
	} else {
		delete(t.polled, d)
	}
	return d.contents != before
}

func (t *Tracker) scanFile(d *dir, reason scanReason) record.Hash {
	if !d.isScanned {
		t.markDirty(d.root, d.filters.Ref.PathOf(d.name), false)
	}
	holder, err := fsys.Locate(d.root.FS, d.path)
	if err != nil {
		return 0
	}
	in := fsys.RootRef(holder, d.path)
	info, _ := t.cursor.Stat(in, d.file) // What has gone is described by zeros.
	return t.addEntry(0, d, in, d.file, info, reason)
}

// scanEntries also says whether the directory depends on something that sends it no event.
func (t *Tracker) scanEntries(d *dir, filters *source.Filters, reason scanReason) (contents record.Hash, mustPoll bool) {
	mustPoll = t.scanRules(d, filters)
	entries, err := filters.List(&t.cursor) // The pass will report what cannot be read.
	if _, onlyRules := errors.AsType[*source.RulesError](err); err != nil && !onlyRules {
		return 0, true
	}
	for name := range d.children {
		if fsys.Find(entries, name) == fsys.Missing {
			t.dropChild(d, name)
		}
	}
	contents++ // An empty directory differs from one that cannot be read.
	for _, entry := range entries {
		step := filters.Step(entry)
		if !t.matters(d, &step) {
			t.dropChild(d, entry.Name)
			continue
		}
		info, err := t.cursor.Stat(filters.Ref, entry.Name)
		mustPoll = mustPoll || err != nil || step.Target != nil || step.Err != nil
		if child := t.watchEntry(d, filters, &step, info.ID); child != nil {
			child.newTree = d.newTree
		}
		contents = t.addEntry(contents, d, filters.Ref, entry.Name, info, reason).Number(uint64(step.Type))
		switch {
		case d.isScanned:
		case d.newTree.admits(info):
			t.markDirty(d.root, filters.Ref.PathOf(entry.Name), step.Type == fsys.Directory)
		default:
			t.changes.NeedsFull = true
		}
	}
	return contents, mustPoll
}

// scanRules looks at the files that a directory's filters come from. It reports whether
// the directory is the top of a submodule, or of another repository inside the source.
func (t *Tracker) scanRules(d *dir, filters *source.Filters) (isRepository bool) {
	var rules record.Hash
	if t.tree.Gitignore || t.tree.Git {
		if info, err := t.cursor.Stat(filters.Ref, source.GitignoreName); err == nil {
			rules = rules.Version(&info)
		}
	}
	if t.tree.Git && !d.isTop() {
		_, err := t.cursor.Stat(filters.Ref, gitDir)
		isRepository = err == nil
	}
	if isRepository {
		rules += RepositoryFingerprint(d.root.FS, d.path)
	}
	switch {
	case d.isScanned:
		t.changes.Outdated = t.changes.Outdated || rules != d.rules
	case rules != 0:
		d.filters = filters
		if isRepository {
			filters.DropIgnoreRules() // Those of the outer repository end here.
		}
	}
	d.rules = rules
	return isRepository
}
