package watch_test

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

func TestTheWholeSuiteOnKqueue(t *testing.T) {
	if onFake {
		t.Skip("this is that run")
	}
	t.Parallel()
	suite := exec.CommandContext(t.Context(), os.Args[0], "-test.timeout=5m", fmt.Sprint("-test.short=", testing.Short()))
	suite.Env = append(os.Environ(), fakeVariable+"=1")
	output, err := suite.CombinedOutput()
	require.NoError(t, err, "with %s=1:\n%s", fakeVariable, output)
}

// newKqueueRig has no sweep, so only events, and the polling of
// single directories, can bring a change across.
func newKqueueRig(t *testing.T, files tree) *rig {
	if !onFake {
		t.Skip("it runs as part of TestTheWholeSuiteOnKqueue")
	}
	r := newRig(t, files)
	r.sweeps = false
	return r
}

func TestKqueuePollsBeforeDescriptorsRunOut(t *testing.T) {
	for name, c := range map[string]struct {
		system, sysctl string
		before, later  tree
	}{
		"at the start":     {"darwin", "kern.maxfilesperproc", manyFiles("src/d", 40), nil},
		"by a new folder":  {"freebsd", "kern.maxfilesperproc", manyFiles("new", 40), nil},
		"by growing files": {"openbsd", "kern.maxfiles)", tree{"src/d/": ""}, manyFiles("src/d", 40)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newKqueueRig(t, c.before)
			r.Write(tree{"src/a": "1", "new/": ""})
			r.spec.Include = []string{"**/a"} // Excluded files take descriptors too.
			r.system, r.fileLimit = c.system, 90
			r.start()
			r.Rename("new", "src/new")
			r.Write(c.later)
			r.until("the warning", func() bool { return len(r.warnings.all()) > 0 })
			r.Write(tree{"src/a": "2"})
			r.await(tree{"a": "2"})

			require.Len(t, r.warnings.all(), 1)
			require.Equal(t, treesync.WarnPolling, r.warnings.all()[0].Kind)
			require.Contains(t, r.warnings.all()[0].Message, "ulimit -n")
			require.Contains(t, r.warnings.all()[0].Message, c.sysctl)
		})
	}
}

func TestKqueueLeaksNothingWhenADirectoryMoves(t *testing.T) {
	r := newKqueueRig(t, manyFiles("src/0", 20))
	// A new name may be announced before the old one has left, so two sets of descriptors fit. A third does not.
	r.fileLimit = 150
	r.start()
	first := r.notifier.Load()
	for i := range 3 {
		r.Rename(fmt.Sprint("src/", i), fmt.Sprint("src/", i+1))
		r.settle(r.Read("src"))
	}
	const needed = 20 + 3 // The files, their directory, the source and the rig's barrier.
	r.until("the descriptors to be given back", func() bool { return r.descriptors.Load() == needed })
	require.Same(t, first, r.notifier.Load(), "the watches were placed anew, which hides a leak")
	require.Empty(t, r.warnings.all())
	r.stop()
	require.Zero(t, r.descriptors.Load())
}

func TestKqueueDoesNotPollForWhatHasLeft(t *testing.T) {
	for name, renames := range map[string][][2]string{
		"renamed":  {{"src/old", "src/new"}},
		"replaced": {{"src/old", "gone"}, {"other", "src/new"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newKqueueRig(t, manyFiles("src/old", 20))
			r.Write(manyFiles("other", 20))
			r.Write(tree{"src/z": ""})
			r.fileLimit = 90 // There is room for one set of descriptors.
			r.start()
			resume := r.stopReading()
			r.Write(tree{"src/z": "so that the reader stops"})
			for _, rename := range renames {
				r.Rename(rename[0], rename[1])
			}
			resume()
			r.await(r.Read("src"))
			r.requireQuickSave("new/saved")
			require.Empty(t, r.warnings.all())
		})
	}
}

// requireQuickSave checks that a save is mirrored without a full pass.
func (r *rig) requireQuickSave(path string) {
	r.t.Helper()
	r.awaitRest()
	require.NoError(r.t, r.tuning.Probe.PutOffRoutinePasses(r.t.Context()))
	passes := r.fullPasses()
	r.Write(tree{"src/" + path: "saved"})
	r.awaitFile("dst/"+path, "saved")
	require.Equal(r.t, passes, r.fullPasses())
}

func TestKqueueHearsASaveInADirectorySwappedForOneWithTheSameNames(t *testing.T) {
	r := newKqueueRig(t, tree{"src/d/sub/f": "1", "src/d/g": "1", "new/sub/f": "2", "new/g": "2"})
	r.start()
	r.Rename("src/d", "old")
	r.Rename("new", "src/d")
	r.await(tree{"d/sub/f": "2", "d/g": "2"})
	r.requireQuickSave("d/sub/f")
	r.requireQuickSave("d/g")
	r.requireQuickSave("beside") // fsnotify announces d again, which must not pass for another swap.
}

func TestKqueueHearsAFileThatWasRenamedAwayAndWrittenAnew(t *testing.T) {
	r := newKqueueRig(t, tree{"src/f": "1", "src/z": ""})
	r.start()
	resume := r.stopReading()
	r.Write(tree{"src/z": "so that the reader stops"})
	r.Rename("src/f", "backup")
	r.Write(tree{"src/f": "2"})
	resume()
	r.awaitFile("dst/f", "2")
	r.requireQuickSave("f")
}

func TestKqueueGetsPastALinkThatItCannotOpen(t *testing.T) {
	for name, target := range map[string]string{"looping": "a", "dangling": "nowhere", "to a FIFO": "../../fifo"} {
		for _, when := range []string{"from the start", "later"} {
			t.Run(name+" "+when, func(t *testing.T) {
				r := newKqueueRig(t, tree{"src/d/f": "1", "src/other/g": "1"})
				require.NoError(t, syscall.Mkfifo(r.Path("fifo"), 0o644))
				if when == "later" {
					r.start()
				}
				r.Write(tree{"src/d/a": linkTo + target})
				if when != "later" {
					r.start()
				}
				r.settle(r.Read("src"))
				r.requireQuickSave("other/g")
				r.Write(tree{"src/d/f": "2", "src/d/new": "2"})
				r.settle(r.Read("src"))

				r.Remove("src/d/a")
				r.await(r.Read("src"))
				r.requireQuickSave("d/f")
				require.Empty(t, r.warnings.all())
			})
		}
	}
}
