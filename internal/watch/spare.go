package watch

import (
	"sync"

	"github.com/treesync/treesync/internal/pathtree"
)

// sparing keeps a full pass from deleting what has changed since it looked.
// Another pass follows, and that one deletes the path if it is stale again, so
// that something that is always changing cannot block a change of type.
type sparing struct {
	mu sync.Mutex
	// touched holds the paths that events have named since the pass began.
	touched              pathtree.Tree
	spared, sparedBefore map[string]bool
}

func (s *sparing) beginPass() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touched, s.spared, s.sparedBefore = pathtree.Tree{}, map[string]bool{}, s.spared
}

func (s *sparing) touch(paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths {
		s.touched.Add(path)
	}
}

func (s *sparing) spare(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.touched.Below(path) == nil || s.sparedBefore[path] {
		return false
	}
	s.spared[path] = true
	return true
}
