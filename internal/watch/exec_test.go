package watch_test

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

func TestExecFollowsAFullPassThatChangedMoreThanTimes(t *testing.T) {
	r := newRig(t, tree{"src/a": "", "src/b": ""})
	r.setCommand("list")
	r.start()
	r.awaitFile("log", "a b\n")

	r.Touch("src/a", time.Now().Add(-time.Hour))
	r.until("the full pass", func() bool { return r.fullPasses() > 1 })
	r.awaitRest()
	r.Rename("src/b", "src/c") // The quick pass leaves both names.
	r.awaitFile("log", "a b\na c\n")

	r.Write(tree{"new": ""})
	r.Rename("new", "src/d") // The quick pass leaves the full one nothing to do.
	r.awaitFile("log", "a b\na c\na c d\n")
}

func TestExecFollowsTheFirstPassEvenIfItHasSucceededBefore(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.spec.CacheDir = t.TempDir()
	r.setCommand("list")
	_, err := treesync.Sync(t.Context(), r.spec)
	require.NoError(t, err)
	r.start()
	r.awaitFile("log", "a\na\n")
}

func TestExecWaitsForAPassThatSucceeds(t *testing.T) {
	r := newRig(t, tree{"src/a": "", "src/b": ""})
	r.setCommand("list")
	failures, mend := r.failAt("open", "src/b", syscall.EIO)
	r.start()
	r.until("a retry", func() bool { return failures.Load() > 1 })
	mend()
	r.awaitFile("log", "a b\n")
}

func TestExecNeverOverlapsAndRunsOnceMore(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.setCommand("list-and-wait")
	r.start()
	r.awaitFile("log", "a\n")
	r.Rename("src/a", "src/b")
	r.settle(tree{"b": ""})
	r.Rename("src/b", "src/c")
	r.settle(tree{"c": ""})
	r.Write(tree{"go": ""})
	r.awaitFile("log", "a\nend\nc\nend\n")
	r.Rename("src/c", "src/d")
	r.awaitFile("log", "a\nend\nc\nend\nd\nend\n")
}

func TestAFailedExecIsReportedAndWatchingGoesOn(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.spec.Exec.Line = "exit 7"
	r.start()
	r.until("the failure", func() bool { return len(r.errs.all()) == 1 })
	r.Rename("src/a", "src/b")
	r.until("the next failure", func() bool { return len(r.errs.all()) == 2 })
	r.Require("dst", tree{"b": ""})
	require.ErrorAs(t, r.errs.all()[1], new(*treesync.ExecError))
}

func TestExecEndsWithTheContext(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.setCommand("serve")
	r.start()
	r.awaitFile("log", served("a"))
	r.stop()
	require.Equal(t, served("a")+stopped, r.Read(".")["log"])
	r.requireNoServer()
	require.Empty(t, r.errs.all())
}

func TestExecInOneSync(t *testing.T) {
	r := newRig(t, tree{"src/$(touch hit)": ""})
	r.spec.CacheDir = t.TempDir()
	var stdout, stderr strings.Builder
	r.spec.Exec = treesync.Command{Stdout: &stdout, Stderr: &stderr}
	r.setCommand("print-and-fail")
	sync := func(dryRun bool) (treesync.Result, error) {
		r.spec.DryRun = dryRun
		return treesync.Sync(t.Context(), r.spec)
	}
	_, err := sync(true)
	require.NoError(t, err)

	result, err := sync(false)
	require.Equal(t, 1, result.Created)
	var exit *exec.ExitError
	require.ErrorAs(t, err, new(*treesync.ExecError))
	require.ErrorAs(t, err, &exit)
	require.Equal(t, 7, exit.ExitCode())
	require.ErrorContains(t, err, "print-and-fail")

	r.Touch("src/$(touch hit)", time.Now().Add(-time.Hour))
	result, err = sync(false)
	require.ErrorAs(t, err, &exit, "it runs until it has succeeded")
	require.Equal(t, 1, result.Metadata)

	r.Write(tree{"src/good": "", "src/bad": ""})
	r.failAt("open", "src/bad", syscall.EIO)
	_, err = sync(false)
	require.ErrorAs(t, err, new(*treesync.FailureError))

	require.Equal(t, "$(touch hit)\n$(touch hit)\n", stdout.String())
	require.Equal(t, "oops\noops\n", stderr.String())
	require.False(t, r.exists("hit"))
}

func TestACommandOfSeveralLinesRunsWhollyOrIsRefused(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.spec.Exec.Line = "echo >first\necho >second\n"
	_, err := treesync.Sync(t.Context(), r.spec)
	if onWindows {
		require.ErrorIs(t, err, treesync.ErrInvalidSpec)
		r.Require(".", tree{"src/a": ""})
		return
	}
	require.NoError(t, err)
	require.True(t, r.exists("first") && r.exists("second"))
}
