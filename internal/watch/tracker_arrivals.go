package watch

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

const (
	// entriesPerNewDir bounds how much of a new directory a quick pass is asked to copy.
	entriesPerNewDir = 256
	// entriesPerMovedDir bounds how much of a moved one is searched for saves.
	entriesPerMovedDir = 4096
	// recentSave is how long before its directory's move was heard of a file counts as just saved.
	recentSave = time.Second
)

// arrival is a tree that has appeared in a source. What is in it has sent no event.
type arrival struct {
	// entriesLeft is how many more of its entries are looked at. The rest wait for the full pass.
	entriesLeft int
	// savedAfter, unless zero, leaves all but the files saved since then to the full pass.
	savedAfter time.Time
}

// newArrival has little copied of a tree that has only moved. A full pass is about
// to delete its old copy anyway, and a save must not queue behind the new one.
func newArrival(hasMoved bool) *arrival {
	if hasMoved {
		return &arrival{entriesLeft: entriesPerMovedDir, savedAfter: time.Now().Add(-recentSave)}
	}
	return &arrival{entriesLeft: entriesPerNewDir}
}

// adoptFound takes an entry that a listing has shown.
func (t *tracker) adoptFound(dir *watched, entry fsys.Entry) {
	tree := dir.arrival
	isLookedAt := tree != nil && tree.entriesLeft > 0
	if !isLookedAt {
		t.summary.requireFull()
	}
	if !isLookedAt && entry.Type == fsys.File {
		return
	}
	matters := t.adopt(dir, entry)
	if child := dir.children[entry.Name]; child != nil {
		child.arrival = tree
	}
	if !matters || !isLookedAt {
		return
	}
	tree.entriesLeft--
	if tree.savedAfter.IsZero() || t.wasSavedAfter(dir, entry, tree.savedAfter) {
		t.markDirty(dir, entry.Name, dir.isDir[entry.Name])
	} else {
		t.summary.requireFull()
	}
}

func (t *tracker) wasSavedAfter(dir *watched, entry fsys.Entry, moment time.Time) bool {
	if entry.Type != fsys.File {
		return false
	}
	info, err := t.cursor.Stat(dir.filters.Ref, entry.Name)
	return err == nil && info.Modified.After(moment)
}
