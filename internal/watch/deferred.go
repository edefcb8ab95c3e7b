package watch

import (
	"sync"

	"github.com/treesync/treesync/internal/pathtree"
)

// deferredDeletes keeps a full pass from deleting what has changed since it looked.
// The next pass deletes the path if it is still stale, without deferring again, so
// that something that is always changing cannot block a change of type.
type deferredDeletes struct {
	mu sync.Mutex
	// touched holds the paths that events have named since the pass began.
	touched                  pathtree.Tree
	deferred, deferredBefore map[string]bool
}

func (d *deferredDeletes) beginPass() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.touched = pathtree.Tree{}
	d.deferredBefore, d.deferred = d.deferred, map[string]bool{}
}

func (d *deferredDeletes) touch(paths []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, path := range paths {
		d.touched.Add(path)
	}
}

// tryDefer reports whether the deletion of a path is left to the next pass.
func (d *deferredDeletes) tryDefer(path string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.touched.Below(path) == nil || d.deferredBefore[path] {
		return false
	}
	d.deferred[path] = true
	return true
}

// outcome says whether events have named any path during the pass, and whether a deletion was deferred.
func (d *deferredDeletes) outcome() (anyTouched, anyDeferred bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.touched) > 0, len(d.deferred) > 0
}
