package notify

import (
	"path/filepath"
	"slices"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/source"
)

// This file turns events into changes.

// queueEvent is the notifier's Sink.
func (t *Tracker) queueEvent(event fsnotify.Event) {
	t.events.put(func(queue *[]fsnotify.Event) {
		if n := len(*queue); n >= maxQueued {
			(*queue)[n-1] = Lost
		} else if n == 0 || (*queue)[n-1] != event {
			*queue = append(*queue, event)
		}
	})
}

func (t *Tracker) readEvents() {
	events := t.events.take()
	if len(events) > 0 {
		t.cursor.Close() // Its directories may have moved.
	}
	for _, event := range events {
		t.readEvent(filepath.Clean(event.Name), event.Op)
	}
}

func (t *Tracker) readEvent(path string, op fsnotify.Op) {
	switch {
	case op == Lost.Op:
		t.changes.Outdated = true
	case op == opRenew:
		for _, d := range t.watches[path] {
			t.renewWatch(d)
		}
	case changesName(op) || !t.logs.Has(path):
		if t.old.isLeft[filepath.Dir(path)] && op.Has(fsnotify.Create|fsnotify.Write) {
			t.markIfMoved(path)
		}
		for _, d := range t.watches[path] {
			t.selfChanged(d, op)
		}
		for _, d := range slices.Clone(t.watches[filepath.Dir(path)]) {
			if t.entryChanged(d, filepath.Base(path), op) {
				t.noteChanged(d)
				t.changes.Removing = t.changes.Removing || op.Has(fsnotify.Remove)
			}
		}
	}
}

// changesName reports whether a name may lead to something else after an event.
func changesName(op fsnotify.Op) bool {
	return op.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename)
}

// selfChanged handles an event about a watched directory itself, if no parent's watch tells of that.
func (t *Tracker) selfChanged(d *dir, op fsnotify.Op) {
	switch {
	case !d.isTop():
	case op.Has(fsnotify.Rename | fsnotify.Remove):
		t.changes.Outdated = true
	case op.Has(fsnotify.Chmod) && d.file == "":
		t.changes.NeedsFull = true
		t.noteChanged(d)
	}
}

// entryChanged reports whether an event about a name matters. It does not trust what
// the event says has happened: it looks at what has the name now.
func (t *Tracker) entryChanged(d *dir, name string, op fsnotify.Op) (matters bool) {
	if d.file != "" {
		if name == d.file {
			t.markDirty(d.root, d.filters.Ref.PathOf(d.name), false)
		}
		return name == d.file
	}
	filters := t.filtersOf(d)
	if filters == nil {
		return false
	}
	isGitignore := name == source.GitignoreName && (t.tree.Gitignore || t.tree.Git)
	isRepository := name == gitDir && t.tree.Git && changesName(op)
	t.changes.Outdated = t.changes.Outdated || isGitignore || isRepository
	if op.Has(fsnotify.Remove | fsnotify.Rename) {
		matters = t.entryLeft(d, filters, name)
		t.fileLeft = matters && op.Has(fsnotify.Rename) && filepath.Join(d.path, name) != t.lastDropped
	}
	info, err := t.cursor.Stat(filters.Ref, name)
	if err != nil {
		t.changes.NeedsFull = t.changes.NeedsFull || !fsys.Absent(err)
		return matters || !fsys.Absent(err)
	}
	if op == fsnotify.Write && info.Type != fsys.File {
		return false // Windows says so of a directory, and kqueue of a link, for changes behind them.
	}
	step := filters.Step(fsys.Entry{Name: name, Type: info.Type})
	if !t.matters(d, &step) {
		return matters
	}
	// A quick pass would copy what a full one can move. An editor's rename brings a file just saved.
	hasOnlyMoved := t.fileLeft && op.Has(fsnotify.Create) && info.Type == fsys.File && info.Modified.Before(justBeforeRename(info))
	if op.Has(fsnotify.Create) {
		t.fileLeft = false
	}
	if hasOnlyMoved {
		t.changes.NeedsFull = true
		return true
	}
	if child := t.watchEntry(d, filters, &step, info.ID); child != nil {
		t.noteNewDir(child, filters.Ref.PathOf(name), info)
	} else if op == fsnotify.Create && info.Type == fsys.Directory && d.children[name] != nil {
		return false // A listing has found it first, or kqueue announces it again.
	}
	t.markDirty(d.root, filters.Ref.PathOf(name), step.Type == fsys.Directory)
	return true
}

// entryLeft reports whether a name mattered, though no event says what kind of entry had it.
func (t *Tracker) entryLeft(d *dir, filters *source.Filters, name string) (mattered bool) {
	if t.dropChild(d, name) {
		return true
	}
	asFile := filters.Step(fsys.Entry{Name: name, Type: fsys.File})
	asDir := filters.Step(fsys.Entry{Name: name, Type: fsys.Directory})
	if !t.matters(d, &asFile) {
		return false
	}
	// A rule such as "out/" excludes it only if it was a directory, and then the fingerprint is as before.
	if !t.matters(d, &asDir) && !t.changed[d] && !t.scan(d, afterChange) {
		return false
	}
	t.markDirty(d.root, filters.Ref.PathOf(name), false)
	return true
}

// markDirty notes where an entry that has changed lands in the destination.
func (t *Tracker) markDirty(root *source.Root, sourcePath string, isDir bool) {
	target, lands := root.Target(sourcePath, isDir)
	// Only a full pass can tell what an archive holds, or where the hook puts a file.
	if !lands || root.Unpack || t.tree.EachFile != nil {
		t.changes.NeedsFull = true
		return
	}
	t.changes.Paths = append(t.changes.Paths, target)
}
