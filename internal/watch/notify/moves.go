package notify

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
)

// This file deals with what appears in a source whole, or is renamed within it.

const (
	// entriesPerNewTree bounds how much of a new directory a quick pass is asked to copy.
	entriesPerNewTree = 256
	// recentSave is how long before a rename a file counts as just saved.
	recentSave = 50 * time.Millisecond
)

// newTree is a tree that has appeared in a source. What is in it has sent no event.
type newTree struct {
	// entriesLeft is how many more of its entries a quick pass gets. The rest wait for the full pass.
	entriesLeft int
	// savedAfter is set for a tree that was only moved. A quick pass then gets just the
	// files saved since: the full pass can move the copies of the rest.
	savedAfter time.Time
}

// admits reports whether a quick pass is to copy an entry. The tree may be nil.
func (n *newTree) admits(entry fsys.Info) bool {
	if n == nil || n.entriesLeft == 0 {
		return false
	}
	if !n.savedAfter.IsZero() && (entry.Type != fsys.File || entry.Modified.Before(n.savedAfter)) {
		return false
	}
	n.entriesLeft--
	return true
}

// justBeforeRename returns a time shortly before an entry was renamed, which set its change time.
func justBeforeRename(renamed fsys.Info) time.Time {
	return cmp.Or(renamed.Changed, time.Now()).Add(-recentSave)
}

// movedDir is a directory that was renamed within the sources.
type movedDir struct {
	// oldPath is real, and sourcePath is where it is now in the source root.
	oldPath    string
	root       *source.Root
	sourcePath string
}

// noteNewDir is told of a directory that an event has brought, with its path in its source.
func (t *Tracker) noteNewDir(d *dir, sourcePath string, info fsys.Info) {
	d.newTree = &newTree{entriesLeft: entriesPerNewTree}
	left := t.dirLeft
	t.dirLeft = nil
	if left == nil {
		return
	}
	d.newTree.savedAfter = justBeforeRename(info)
	if left.identity == d.identity {
		t.moved = append(t.moved, movedDir{oldPath: left.path, root: d.root, sourcePath: sourcePath})
	}
}

// markIfMoved follows an event from a watch that has not been replaced since its directory
// moved, and so still has the old path. A save there need not wait for the new watches.
func (t *Tracker) markIfMoved(path string) {
	for _, moved := range t.moved {
		if below, isBelow := strings.CutPrefix(path, moved.oldPath+string(filepath.Separator)); isBelow {
			t.markDirty(moved.root, moved.sourcePath+"/"+filepath.ToSlash(below), false)
		}
	}
}

// oldWatches is the watches that are of no more use, and still have to be removed.
type oldWatches struct {
	// paths has their real paths, in no order, and may still have some that are done.
	paths []string
	// isLeft has the paths that are not done, and byIdentity finds them by their directory.
	isLeft     map[string]bool
	byIdentity map[record.Hash]string
	// areDue is set after a moment, in which a directory that has only moved turns up again.
	areDue bool
}

func (o *oldWatches) add(d *dir) {
	if o.isLeft == nil {
		o.isLeft, o.byIdentity = map[string]bool{}, map[record.Hash]string{}
	}
	o.paths = append(o.paths, d.path)
	o.isLeft[d.path] = true
	o.byIdentity[d.identity] = d.path
}

// removeOldWatch does nothing unless the path is that of an old watch.
func (t *Tracker) removeOldWatch(path string) {
	if !t.old.isLeft[path] {
		return
	}
	_ = t.notifier.Remove(path) // The kernel has often dropped it already.
	delete(t.old.isLeft, path)
	if len(t.old.isLeft) == 0 {
		t.old, t.moved = oldWatches{}, nil
	}
}
