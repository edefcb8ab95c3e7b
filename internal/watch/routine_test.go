package watch_test

import (
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// rested returns a watch that will run no routine pass: it has had the two full
// passes whose length decides the pause.
func rested(t *testing.T, files tree, tune func(*rig)) *rig {
	r := newRig(t, files)
	r.Write(tree{"src/warm-up": ""})
	r.putOffRoutinePasses()
	r.sweeps = false
	tune(r)
	r.start()
	r.Remove("src/warm-up")
	r.until("the second pass", func() bool { return r.fullPasses() > 1 })
	r.awaitRest()
	return r
}

func TestExecDoesNotWaitForARoutinePass(t *testing.T) {
	r := rested(t, tree{"src/a": "", "new/sub/f": "", "saved": "2"}, func(r *rig) { r.setCommand("copy-unless absent dst/a seen") })
	passes := r.fullPasses()
	r.Rename("new", "src/d")
	r.Rename("saved", "src/a")
	r.awaitFile("seen", "2")
	r.Require("dst", tree{"a": "2", "d/sub/f": ""})
	require.Equal(t, passes, r.fullPasses())
}

func TestExecWaitsForAFullPassThatIsShort(t *testing.T) {
	r := rested(t, tree{"src/a": "", "new": ""}, func(r *rig) {
		r.tuning.ShortPass = time.Hour
		r.setCommand("list")
	})
	r.awaitIdleCommand()
	r.Write(tree{"log": "", "dst/junk": ""})
	r.Rename("new", "src/b")
	r.awaitFile("log", "a b\n")
}

func TestASaveCancelsARoutinePass(t *testing.T) {
	files := tree{"src/a": "", "one": "1", "two": "2"}
	for i := range 200 {
		files[fmt.Sprint("src/d", i/20, "/", i%20, "/")] = ""
	}
	r := newRig(t, files)
	r.sweeps = false
	r.start()
	r.awaitRest()
	// Without the cancellation, the save would wait for 200 slow listings, longer than we do.
	var isSlow atomic.Bool
	listings := new(atomic.Int64)
	r.traps.add(func(op, path string) error {
		if op == "list" && strings.HasPrefix(path, "dst/") && isSlow.Load() {
			listings.Add(1)
			time.Sleep(patience / 80)
		}
		return nil
	})
	isSlow.Store(true)
	r.Rename("one", "src/a")
	r.until("the routine pass", func() bool { return listings.Load() > 0 })
	r.Rename("two", "src/a")
	r.awaitFile("dst/a", "2")
	require.Equal(t, 1, r.fullPasses())
	isSlow.Store(false)
	r.until("the routine pass's end", func() bool { return r.fullPasses() == 2 })
	require.Empty(t, r.errs.all())
}

func TestWhatAQuickPassCannotDoIsNotPutOff(t *testing.T) {
	large := strings.Repeat("x", 9<<20)
	for name, c := range map[string]struct {
		before tree
		change func(*rig)
	}{
		"a deletion":     {tree{"src/d/f": ""}, func(r *rig) { r.Remove("src/d/f") }},
		"a large file":   {tree{"new": large}, func(r *rig) { r.Rename("new", "src/large") }},
		"a large folder": {manyFiles("new", 300), func(r *rig) { r.Rename("new", "src/d") }},
		"a change of type": {tree{"src/d": ""}, func(r *rig) {
			r.Remove("src/d")
			r.Write(tree{"src/d/f": ""})
		}},
		"a folder swapped": {tree{"src/d/old": "", "new/f": ""}, func(r *rig) {
			r.Rename("src/d", "old")
			r.Rename("new", "src/d")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c.before["src/keep"] = ""
			r := rested(t, c.before, func(*rig) {})
			c.change(r)
			want := r.Read("src")
			r.until("the mirror", func() bool { // A diff of the large file would take too long.
				got, _ := r.TryRead("dst")
				return maps.Equal(want, got)
			})
		})
	}
}

func TestRoutinePassesRepairWhatNoEventNamed(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.tuning.Spacing = 2
	r.start()
	for _, text := range []string{"1", "2"} {
		r.Write(tree{"dst/junk": "", "src/a": text})
		r.await(tree{"a": text})
	}
}

func TestARenamedDirectoryAloneIsWatchedAnew(t *testing.T) {
	needEventsAfterMoves(t)
	r := newRig(t, tree{"src/old/sub/f": "1", "src/other/sub/f": "1"})
	r.sweeps = false
	r.start()
	before := len(r.watched.all())
	r.Rename("src/old", "src/new")
	r.settle(tree{"new/sub/f": "1", "other/sub/f": "1"})
	require.Subset(t, []string{"src/new", "src/new/sub"}, r.watched.all()[before:])
	r.Write(tree{"src/new/sub/f": "2"})
	r.await(tree{"new/sub/f": "2", "other/sub/f": "1"})
}

func TestAQuickPassCopiesOnlyWhatWasJustSavedInARenamedDirectory(t *testing.T) {
	r := newRig(t, tree{"src/old/sub/f": "1", "src/old/sub/g": "1"})
	r.Touch("src/old/sub/f", time.Now().Add(time.Hour))
	r.Touch("src/old/sub/g", time.Now().Add(-time.Hour))
	r.start()
	arrived, release := r.holdAt("list", "dst")
	r.Rename("src/old", "src/new")
	arrived()
	r.awaitFile("dst/new/sub/f", "1")
	require.False(t, r.exists("dst/new/sub/g"))
	release()
	r.await(tree{"new/sub/f": "1", "new/sub/g": "1"})
}

func TestASaveDoesNotWaitForTheWatchesOfATreeThatMoved(t *testing.T) {
	r := newRig(t, tree{"src/old/a/b/c/f": "", "src/f": "1", "saved": "2"})
	r.Touch("saved", time.Now().Add(-time.Hour)) // It must not pass for the entry that was renamed.
	r.start()
	r.awaitRest()
	first, releaseFirst := r.holdAt("watch", "src/new")
	last, _ := r.holdAt("watch", "src/new/a/b/c")
	releaseWatcher := r.tuning.Probe.Hold(t.Context()) // So that the burst cannot end before the save.
	r.Rename("src/old", "src/new")
	first()
	r.Rename("saved", "src/f")
	r.flushEvents()
	releaseFirst()
	last()
	releaseWatcher()
	r.awaitFile("dst/f", "2")
}

func TestASaveInATreeThatMovedDoesNotWaitForItsWatches(t *testing.T) {
	if onKqueue || onWindows {
		t.Skip("only inotify goes on telling of a moved directory under its old path")
	}
	r := newRig(t, tree{"src/old/a/b/c/f": "1"})
	r.start()
	r.awaitRest()
	first, releaseFirst := r.holdAt("watch", "src/new")
	second, _ := r.holdAt("watch", "src/new/a")
	releaseWatcher := r.tuning.Probe.Hold(t.Context())
	r.Rename("src/old", "src/new")
	first()
	r.Write(tree{"src/new/a/b/c/f": "2"})
	r.flushEvents()
	releaseFirst()
	second()
	releaseWatcher()
	r.awaitFile("dst/new/a/b/c/f", "2")
}

func TestADirectoryFoundAtItsNewPathBeforeItsMoveIsHeard(t *testing.T) {
	needEventsAfterMoves(t)
	r := newRig(t, tree{"src/old/sub/f": "1"})
	r.start()
	r.awaitRest()
	arrived, release := r.holdAt("watch", "src/box")
	r.Write(tree{"src/box/": ""})
	arrived()
	r.losing.Store(true)
	r.Rename("src/old", "src/box/new")
	r.flushEvents()
	r.losing.Store(false)
	release()
	r.awaitRest()
	// Only now does the tracker learn that the old path is gone.
	r.Write(tree{"src/old": "a file"})
	r.settle(tree{"box/new/sub/f": "1", "old": "a file"})
	r.Write(tree{"src/box/new/sub/f": "2"})
	r.await(tree{"box/new/sub/f": "2", "old": "a file"})
}

func manyFiles(dir string, n int) tree {
	files := tree{}
	for i := range n {
		files[fmt.Sprint(dir, "/", i)] = ""
	}
	return files
}
