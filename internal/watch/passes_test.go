package watch_test

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

func TestAFailedPassIsReportedOnceAndTriedAgain(t *testing.T) {
	for _, when := range []string{"first pass", "later"} {
		t.Run(when, func(t *testing.T) {
			r := newRig(t, tree{"src/f": "1", "src/old": "", "dst/old": ""})
			if when == "later" {
				r.start()
			}
			failures, mend := r.failAt("write", "dst/", syscall.ENOSPC)
			r.Write(tree{"new": "2"})
			r.Rename("new", "src/f")
			r.Remove("src/old")
			if when != "later" {
				r.start()
			}
			r.until("retries", func() bool { return failures.Load() > 2 })
			require.True(t, r.exists("dst/old"))
			mend()
			r.await(tree{"f": "2"})
			require.Len(t, r.errs.all(), 1)
			require.ErrorAs(t, r.errs.all()[0], new(*treesync.FailureError))
			require.ErrorIs(t, r.errs.all()[0], syscall.ENOSPC)
		})
	}
}

// warnOfDuplicate gives every full pass something to warn of.
func (r *rig) warnOfDuplicate() {
	r.Write(tree{"src/twice": "1", "more/twice": "2"})
	r.spec.From = append(r.spec.From, treesync.Source{Path: "more"})
	r.spec.Duplicates = treesync.DuplicatesWarn
}

func TestAWarningIsNotRepeated(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.warnOfDuplicate()
	r.start()
	r.Write(tree{"src/f": "2"})
	r.until("the full pass", func() bool { return r.fullPasses() > 1 })
	require.Len(t, r.warnings.all(), 1)
	require.Equal(t, treesync.WarnDuplicate, r.warnings.all()[0].Kind)
}

func TestASaveDuringTheFirstPassFollowsIt(t *testing.T) {
	r := newRig(t, tree{"src/slow/g": "", "dst/slow/": ""})
	r.spec.Jobs = 1 // So that the top is planned before the save.
	arrived, release := r.holdAt("list", "dst/slow")
	r.launch()
	arrived()
	r.Write(tree{"src/f": "1"})
	release()
	r.await(tree{"f": "1", "slow/g": ""})
}

func TestAFileThatComesBackWhileAPassDeletesItsCopy(t *testing.T) {
	r := newRig(t, tree{"src/f": "1", "src/slow/g": ""})
	r.spec.Jobs = 1 // So that f is found stale before the pass is held.
	r.start()
	arrived, release := r.holdAt("list", "dst/slow")
	r.Remove("src/f")
	arrived()
	r.Write(tree{"src/f": "2"})
	release()
	r.awaitRest()
	r.Require("dst", tree{"f": "2", "slow/g": ""})
	require.Empty(t, r.errs.all())
}

func TestABusyFileDoesNotCrowdOutASave(t *testing.T) {
	r := rested(t, tree{"src/a": "", "src/b": ""}, func(*rig) {})
	passes := r.fullPasses()
	// While a quick pass is held, the next events gather into one batch.
	arrived, release := r.holdAt("open", "src/first")
	r.Write(tree{"src/first": ""})
	arrived()
	r.Write(tree{"src/f": "1"})
	for range 1000 {
		require.NoError(t, r.appendTo("src/a"))
		require.NoError(t, r.appendTo("src/b"))
	}
	r.flushEvents()
	release()
	r.awaitFile("dst/f", "1")
	require.Equal(t, passes, r.fullPasses())
}

func TestAFileWrittenWithoutPauseStarvesNothing(t *testing.T) {
	r := newRig(t, tree{"src/f": "1", "src/log": "", "src/old": ""})
	r.setCommand("copy-unless dst/old dst/f seen")
	r.start()
	// No copy of the log is ever whole.
	r.traps.add(func(op, path string) error {
		if op == "read" && path == "src/log" {
			return r.appendTo(path)
		}
		return nil
	})
	r.keepDoing(func() error { return r.appendTo("src/log") })
	r.Write(tree{"src/f": "2"})
	r.awaitFile("dst/f", "2")
	r.Remove("src/old")
	r.awaitFile("seen", "2")
	require.Empty(t, r.errs.all())
	require.Len(t, r.warnings.all(), 1)
	require.Contains(t, r.warnings.all()[0].Message, "still being written")
}

func TestAFileThatWasSkippedIsTriedAgain(t *testing.T) {
	r := newRig(t, tree{"src/log": "1", "other/": ""})
	// A write through a name outside the source sends no event.
	require.NoError(t, os.Link(r.Path("src/log"), r.Path("other/log")))
	r.traps.add(func(op, path string) error {
		if op == "read" && path == "src/log" && r.fullPasses() == 0 {
			return r.appendTo("other/log")
		}
		return nil
	})
	r.start()
	r.await(r.Read("src"))
	require.Len(t, r.warnings.all(), 1)
}

func TestABusyDirectoryStillTakesThePlaceOfAFile(t *testing.T) {
	r := newRig(t, tree{"src/d": "file", "new/log": ""})
	r.start()
	// Each full pass hears of the log before it comes to delete.
	r.traps.add(func(op, path string) error {
		if op == "list" && path == "dst" && r.appendTo("src/d/log") == nil {
			time.Sleep(5 * tick)
		}
		return nil
	})
	r.Remove("src/d")
	r.Rename("new", "src/d")
	r.until("the directory", func() bool { return r.exists("dst/d/log") })
}

func TestADryRunReportsAndWritesNothing(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.spec.DryRun = true
	r.setCommand("list")
	r.start()
	r.Write(tree{"src/g": "1"})
	r.until("the report", func() bool {
		return slices.ContainsFunc(r.results.all(), func(result treesync.Result) bool { return result.Created == 2 })
	})
	r.awaitRest()
	r.stop()
	r.Require(".", tree{"src/f": "1", "src/g": "1"})
}

func TestCallbacksRunOneAtATime(t *testing.T) {
	r := newRig(t, tree{"src/f": "", "dst/kept": ""})
	var busy atomic.Bool
	calls := map[string]int{} // Unguarded, for the race detector.
	enter := func(name string) {
		assert.False(t, busy.Swap(true), "%s overlaps another callback", name)
		calls[name]++
		time.Sleep(time.Millisecond)
		busy.Store(false)
	}
	r.spec.Exec.Line = "exit 1"
	r.spec.OnChange = func(treesync.Change) { enter("change") }
	r.spec.OnWarning = func(treesync.Warning) { enter("warning") }
	r.spec.OnProgress = func(treesync.Progress) { enter("progress") }
	r.spec.Keep = func(string, treesync.EntryType) bool { enter("keep"); return true }
	report := r.options.OnSync
	r.options.OnSync = func(result treesync.Result, err error) { enter("sync"); report(result, err) }
	r.warnOfDuplicate()
	r.options.Debounce = -1
	r.start()
	var saves int
	r.keepDoing(func() error {
		saves++
		return r.appendTo(fmt.Sprint("src/", saves%20))
	})
	r.until("some commands", func() bool { return len(r.errs.all()) > 2 })
	r.stop()
	require.Len(t, calls, 5)
}
