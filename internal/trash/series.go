package trash

import (
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
)

// seriesGap is the time without a change after which a watcher's next pass starts a new run.
const seriesGap = 10 * time.Second

// Series lets a watcher's passes count as one run, with one folder. The folder holds only
// what was there before the run, so it does not grow while one file is saved again and again.
//
// The zero Series is ready. A nil one joins no passes.
type Series struct {
	mu sync.Mutex
	// id names the folder that the next pass may add to. It is empty if there is none.
	id      string
	lastEnd time.Time
	// isEnding says that the pass under way is the run's last.
	isEnding bool
	// changed has the paths, as plan.Dir.Key gives them, of what the run's finished passes
	// have written or deleted. changing has those of the pass under way.
	changed, changing map[record.Hash]change
}

type change uint8

const (
	replaced change = iota + 1
	// movedHere marks a file that an undo would move back, so it must stay as it is.
	movedHere
)

// resume returns the folder that a plan can be added to, with its lock, or else nil.
func (s *Series) resume(t *Trash, p *plan.Plan, into string) (*Folder, io.Closer) {
	if s == nil {
		return nil, nil
	}
	s.isEnding, s.changing = false, map[record.Hash]change{}
	if s.id != "" && time.Since(s.lastEnd) < seriesGap && s.fits(p) {
		if folder, lock := t.reopen(into, s.id); folder != nil {
			return folder, lock
		}
	}
	s.id, s.changed = "", map[record.Hash]change{}
	return nil, nil
}

// reopen returns nil unless a run is still the latest of its destination.
func (t *Trash) reopen(into, id string) (*Folder, io.Closer) {
	destDir := t.destDir(into)
	if ids := t.runIDs(destDir); len(ids) == 0 || ids[0] != id {
		return nil, nil
	}
	path := filepath.Join(destDir, id)
	lock, err := t.FS.TryLock(path)
	if err != nil {
		return nil, nil
	}
	folder, err := t.readFolder(path)
	if err != nil {
		fsys.CloseQuietly(lock)
		return nil, nil
	}
	return folder, lock
}

// fits reports whether one folder can hold all that the run and a further plan must save.
// It has one place for each path.
func (s *Series) fits(p *plan.Plan) bool {
	// isChanged has the directories that the run has made or deleted, and all below them.
	isChanged := map[*plan.Dir]bool{}
	for dir, node := range p.All() {
		earlier := s.changed[dir.Key.Text(node.Name)]
		wasChanged := earlier != 0 || isChanged[dir]
		if earlier == movedHere || (node.Foreign && wasChanged) {
			return false
		}
		if node.Dir != nil && wasChanged {
			isChanged[node.Dir] = true
		}
	}
	return true
}

// hasOriginal reports whether an earlier pass has changed an entry's path, so that the
// entry is not what the run found there.
func (s *Series) hasOriginal(entry *Displaced) bool {
	return s != nil && s.changed[entry.Parent.Key.Text(entry.Name)] != 0
}

func (s *Series) noteDone(dir *plan.Dir, node *plan.Node) {
	if s == nil || dir == nil || node.Op == plan.Metadata {
		return
	}
	kind := replaced
	if node.Move() != nil {
		kind = movedHere
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changing[dir.Key.Text(node.Name)] = kind
}

// continueIn is called at the end of a pass.
func (s *Series) continueIn(id string) {
	if s == nil || s.isEnding {
		return
	}
	for path, kind := range s.changing {
		s.changed[path] = kind
	}
	s.id, s.lastEnd, s.changing = id, time.Now(), nil
}

// End makes the next pass start a new run.
func (s *Series) End() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.id, s.isEnding = "", true
}
