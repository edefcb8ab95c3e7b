package watch_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/watch/notify"
)

// barrierPrefix names the files whose events show that all earlier ones have come.
const barrierPrefix = fsys.TempPrefix + "barrier"

// tappedNotifier stands between a system's notifier and the tracker, for a rig.
type tappedNotifier struct {
	notify.Notifier
	sink notify.Sink
	rig  *rig
	// reading is locked to keep the system's events from being read.
	reading sync.Mutex
	// audits counts the calls of WatchList, with one of which each sweep begins.
	audits atomic.Int64

	mu sync.Mutex
	// barrierDir is watched too, so that its events queue behind those of the sources.
	barrierDir string
	dirs       map[string]bool
	heard      sync.Map
	isClosed   atomic.Bool
}

func (r *rig) tap(open notify.Opener) notify.Opener {
	return func(sink notify.Sink) (_ notify.Notifier, err error) {
		n := &tappedNotifier{sink: sink, rig: r, barrierDir: r.barrierDir, dirs: map[string]bool{}}
		if n.Notifier, err = open(n.note); err != nil {
			return nil, err
		}
		if !onWindows {
			must(n.Notifier.Add(n.barrierDir))
		}
		r.notifier.Store(n)
		return n, nil
	}
}

func (n *tappedNotifier) Add(dir string) error {
	inside, _ := filepath.Rel(n.rig.Root, dir)
	if err := n.rig.intercept("watch", inside); err != nil {
		return err
	}
	err := n.Notifier.Add(dir)
	if err == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.dirs[dir] = true
	}
	return err
}

func (n *tappedNotifier) Remove(dir string) error {
	n.mu.Lock()
	delete(n.dirs, dir)
	n.mu.Unlock()
	return n.Notifier.Remove(dir)
}

func (n *tappedNotifier) WatchList() []string {
	n.audits.Add(1)
	return slices.DeleteFunc(n.Notifier.WatchList(), func(dir string) bool { return dir == n.barrierDir })
}

func (n *tappedNotifier) Close() error {
	n.isClosed.Store(true)
	return n.Notifier.Close()
}

func (n *tappedNotifier) note(event fsnotify.Event) {
	n.reading.Lock()
	defer n.reading.Unlock()
	switch {
	case strings.HasPrefix(filepath.Base(event.Name), barrierPrefix):
		n.heard.Store(event.Name, true)
	case !n.rig.losing.Load():
		n.sink(event)
	}
}

// queues returns a directory for each of the system's queues of events. Windows has one for each tree.
func (n *tappedNotifier) queues() []string {
	if !onWindows {
		return []string{n.barrierDir}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(n.dirs)), func(dir string) bool { return n.dirs[filepath.Dir(dir)] })
}

var barriers atomic.Int64

// flushEvents returns once the tracker has been given the events of all that was done before.
func (r *rig) flushEvents() {
	r.t.Helper()
	n := r.notifier.Load()
	if n == nil {
		return
	}
	for _, dir := range n.queues() {
		path := filepath.Join(dir, fmt.Sprint(barrierPrefix, "+", barriers.Add(1)))
		if os.WriteFile(path, nil, 0o644) != nil {
			continue // The source has gone.
		}
		r.until("the barrier's event", func() bool {
			_, isHeard := n.heard.Load(path)
			return isHeard || n.isClosed.Load()
		})
		r.insist(func() error { return os.Remove(path) })
	}
}

// awaitSweep returns once a whole sweep has run, if there are any.
func (r *rig) awaitSweep() {
	r.t.Helper()
	n := r.notifier.Load()
	if n == nil || !r.sweeps {
		return
	}
	before := n.audits.Load() // One audit may be for removed watches, and the next two enclose a sweep.
	r.until("a sweep", func() bool { return n.audits.Load() >= before+3 || n.isClosed.Load() })
}

// stopReading lets events pile up in the kernel, until resume is called.
func (r *rig) stopReading() (resume func()) {
	reading := &r.notifier.Load().reading
	reading.Lock()
	resume = sync.OnceFunc(reading.Unlock)
	r.t.Cleanup(resume)
	return resume
}
