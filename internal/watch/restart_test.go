package watch_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

func newServerRig(t *testing.T, files tree) *rig {
	r := newRig(t, files)
	r.spec.Restart = true
	r.setCommand("serve")
	return r
}

func TestAServerStartsWithoutChangesAndRestartsAfterThem(t *testing.T) {
	for name, tune := range map[string]func(*rig){
		"events":          func(*rig) {},
		"no routine pass": (*rig).putOffRoutinePasses,
		"polling":         func(r *rig) { r.options.Poll = 5 * tick },
	} {
		t.Run(name, func(t *testing.T) {
			r := newServerRig(t, tree{"src/a": "", "new": ""})
			tune(r)
			r.syncOnce()
			r.start()
			log := served("a")
			r.awaitFile("log", log)

			r.Rename("src/a", "src/b")
			log += stopped + served("b")
			r.awaitFile("log", log)
			r.Rename("new", "src/c")
			log += stopped + served("b c")
			r.awaitFile("log", log)

			r.stop()
			r.awaitFile("log", log+stopped)
			r.requireNoServer()
			require.Empty(t, r.errs.all())
		})
	}
}

func TestAServerKeepsRunningWhileTheDestinationIsHeld(t *testing.T) {
	r := newServerRig(t, tree{"src/a": "", "next/b": ""})
	r.start()
	r.awaitFile("log", served("a"))
	r.Remove("src")
	r.requireHeld(treesync.ErrSourceMissing, tree{"a": ""})
	r.awaitFile("log", served("a"))
	r.Rename("next", "src")
	r.awaitFile("log", served("a")+stopped+served("b"))
}

func TestAServerWaitsForAPassThatSucceeds(t *testing.T) {
	r := newServerRig(t, tree{"src/a": "", "src/b": ""})
	failures, mend := r.failAt("open", "src/b", syscall.EIO)
	r.start()
	r.until("a retry", func() bool { return failures.Load() > 1 })
	mend()
	r.awaitFile("log", served("a b"))
}

func TestAServerThatCrashesIsReportedAndStartsAfterTheNextChange(t *testing.T) {
	r := newServerRig(t, tree{"src/crash": ""})
	r.start()
	r.until("the failure", func() bool { return len(r.errs.all()) > 0 })
	require.ErrorAs(t, r.errs.all()[0], new(*treesync.ExecError))
	r.awaitRest()
	r.Rename("src/crash", "src/mended")
	r.awaitFile("log", served("crash")+served("mended"))
	require.Len(t, r.errs.all(), 1)
}

func TestADryRunStartsNoServer(t *testing.T) {
	r := newServerRig(t, tree{"src/a": "", "dst/": ""})
	r.spec.DryRun = true
	r.start()
	r.awaitRest()
	r.stop()
	require.False(t, r.exists("log"))
}

func TestWaitingForASource(t *testing.T) {
	for name, c := range map[string]struct {
		before tree
		tune   func(*treesync.Spec)
	}{
		"missing":                  {before: tree{}},
		"empty":                    {before: tree{"src/d/": ""}},
		"empty, with old output":   {before: tree{"src/": "", "dst/old": ""}},
		"empty, which is allowed":  {tree{"src/": "", "dst/old": ""}, func(s *treesync.Spec) { s.AllowEmpty = true }},
		"nothing included, strict": {tree{"src/x": ""}, func(s *treesync.Spec) { s.Include, s.Strict = []string{"a"}, true }},
		"a listed file":            {tree{"src/x": ""}, func(s *treesync.Spec) { s.From[0].Files = []string{"a"} }},
		"one of two": {tree{"src/": "", "more/a": "", "dst/old": ""}, func(s *treesync.Spec) {
			s.From = append(s.From, treesync.Source{Path: "more"}, treesync.Source{Path: "absent", Optional: true})
			s.Duplicates = treesync.DuplicatesFirst
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newServerRig(t, c.before)
			r.options.Wait, r.spec.NoEmptyDirs = true, true
			if c.tune != nil {
				c.tune(&r.spec)
			}
			held := r.Read("dst")
			r.launch()
			r.until("retries", func() bool { return len(r.warnings.all()) > 0 && r.passes() > 1 })
			require.Equal(t, held, r.Read("dst"))
			require.Empty(t, r.results.all())
			require.Len(t, r.warnings.all(), 1)
			require.Equal(t, treesync.WarnWaiting, r.warnings.all()[0].Kind)
			require.Contains(t, r.warnings.all()[0].Message, "src")

			r.Write(tree{"src/a": ""})
			r.awaitFile("log", served("a"))
			require.Positive(t, r.fullPasses())
			require.Empty(t, r.errs.all())
		})
	}
}

func TestASourceThatGoesAfterTheWaitIsAnError(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.options.Wait = true
	r.start()
	r.Remove("src")
	r.requireHeld(treesync.ErrSourceMissing, tree{"a": ""})
	require.Empty(t, r.warnings.all())
}

func TestWaitingCoversNoOtherRefusal(t *testing.T) {
	r := newRig(t, tree{"src/a": "", "dst/old": ""})
	r.options.Wait, r.spec.MaxDelete = true, new(0)
	require.ErrorIs(t, r.refusal(), treesync.ErrTooManyDeletions)
}

func TestTheHintsOfAnAwaitedSourceComeWithItsFirstPass(t *testing.T) {
	r := newRig(t, tree{"next/a": ""})
	r.options.Wait, r.spec.Include = true, []string{"a", "misspelt"}
	r.launch()
	r.until("the wait", func() bool { return len(r.warnings.all()) > 0 })
	r.Rename("next", "src")
	r.settle(tree{"a": ""})
	require.Len(t, r.warnings.all(), 2)
	require.Contains(t, r.warnings.all()[1].Message, "misspelt")
}

// On Windows, a program cannot be replaced or deleted while it runs.
func TestAServerThatRunsFromTheDestinationGetsItsNewBuild(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	build, err := os.ReadFile(program)
	require.NoError(t, err)
	r := newServerRig(t, tree{"src/": ""})
	r.spec.Filesystem, r.spec.TrashDir = nil, t.TempDir()
	r.spec.Exec.Line = filepath.Join("dst", "server.exe") + " serve"
	compile := func(ending string) {
		require.NoError(t, os.WriteFile(r.Path("next"), append(slices.Clip(build), ending...), 0o755))
		r.Rename("next", "src/server.exe")
	}
	compile("1")
	r.start()
	r.awaitFile("log", served("server.exe"))
	compile("2")
	r.awaitFile("log", served("server.exe")+stopped+served("server.exe"))
	copied, err := os.ReadFile(r.Path("dst/server.exe"))
	require.NoError(t, err)
	require.True(t, bytes.HasSuffix(copied, []byte("2")))
	require.Empty(t, r.errs.all())
}
