package watch_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

func TestEditorsFilesAreMirroredButRunNoCommand(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.setCommand("list")
	r.start()
	r.awaitFile("log", "a\n")
	r.Write(tree{"src/.a.swp": "1", "src/a~": ""})
	r.settle(tree{"a": "", ".a.swp": "1", "a~": ""})
	r.Remove("src/.a.swp")
	r.Remove("src/a~")
	r.settle(tree{"a": ""})

	// A save by way of such a file is a change like any other.
	r.Write(tree{"src/b___jb_tmp___": ""})
	r.Rename("src/b___jb_tmp___", "src/b")
	r.awaitFile("log", "a\na b\n")
}

// logTo has every report add a line to a file, as the command does with its output.
func (r *rig) logTo(path string) *os.File {
	log, err := os.OpenFile(r.Path(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, log.Close()) })
	r.spec.Exec.Stderr = log
	report := r.options.OnSync
	r.options.OnSync = func(result treesync.Result, err error) {
		_, _ = fmt.Fprintln(log, result)
		report(result, err)
	}
	return log
}

func TestOurOwnLogStartsNoPassAndRunsNoCommand(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	log := r.logTo("src/out")
	r.setCommand("list")
	r.start()
	r.awaitFile("log", "a out\n")
	r.awaitRest()
	r.requireNoPass(func() { _, _ = fmt.Fprintln(log, "more") })

	r.Write(tree{"src/.a.swp": ""})
	r.until("the log's copy", func() bool {
		copied, _ := os.ReadFile(r.Path("dst/out"))
		return strings.Contains(string(copied), "more")
	})
	r.awaitRest()
	r.Rename("src/.a.swp", "src/b")
	r.awaitFile("log", "a out\na b out\n")
}

func TestPollingDoesNotReportItsOwnLog(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.logTo("src/out")
	r.options.Poll = tick
	r.start()
	r.await(r.Read("src"))
	before := r.passes()
	r.until("some polls", func() bool { return r.passes() > before+3 })
	require.Len(t, r.results.all(), 1)
}

func TestTheCacheInsideTheSourceStartsNoPass(t *testing.T) {
	r := newRig(t, tree{"src/a": "1", "new": "2"})
	r.spec.CacheDir = r.Path("src/cache")
	r.start()
	r.settle(tree{"a": "1"})
	require.NotEmpty(t, r.Read("src/cache"))
	r.requireNoPass(func() { r.Write(tree{"src/cache/other": ""}) })
	r.Rename("new", "src/a")
	r.settle(tree{"a": "2"})
	require.Equal(t, []string{"src"}, r.watches())
}

func TestTheRecordIsKeptInMemory(t *testing.T) {
	r := newRig(t, tree{"src/old": "1", "new": ""})
	r.Age("src")
	r.start()
	r.Age("dst")
	r.Write(tree{"src/first": ""})
	r.settle(tree{"old": "1", "first": ""})

	opened := r.count("open", "src/old")
	r.Rename("new", "src/second")
	r.settle(tree{"old": "1", "first": "", "second": ""})
	require.Zero(t, opened.Load())
}
