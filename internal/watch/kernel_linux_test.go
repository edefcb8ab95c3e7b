package watch_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestTheKernelsQueueOverflows(t *testing.T) {
	if onFake {
		t.Skip("kqueue merges events, and has no limit")
	}
	inputs, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	require.NoError(t, err)
	capacity, err := strconv.Atoi(strings.TrimSpace(string(inputs)))
	require.NoError(t, err)
	if capacity > 1<<17 {
		t.Skip("this kernel's queue would take too long to fill")
	}
	r := newRig(t, tree{"src/0.tmp": "", "src/1.tmp": "", "src/old": ""})
	r.spec.Exclude = []string{"*.tmp"} // So that only the overflow can start a pass.
	r.start()

	resume := r.stopReading()
	const readAhead = 4096 + 2 // What fsnotify may have taken before it stops.
	for i := range capacity + readAhead {
		r.Chmod("src/"+strconv.Itoa(i%2)+".tmp", 0o644) // The kernel merges equal neighbours.
	}
	r.Write(tree{"src/d/f": "1"})
	r.Remove("src/old")
	resume()
	r.settle(tree{"d/f": "1"})
	r.Write(tree{"src/d/f": "2"})
	r.await(tree{"d/f": "2"})
}

// This test is not parallel, since it looks at the whole process.
func TestNothingLeaks(t *testing.T) {
	r := rigOn(t, treetest.Native, tree{"src/d/f": "1"})
	r.spec.Exec = treesync.Command{Line: "echo", Stdout: io.Discard}
	goroutines, before := goleak.IgnoreCurrent(), descriptors(t)
	r.start()
	r.Rename("src/d", "src/e")
	r.settle(tree{"e/f": "1"})
	r.until("an idle watch to hold nothing but its queue", func() bool {
		return slices.Equal([]string{"anon_inode:inotify"}, without(descriptors(t), before))
	})

	r.Rename("src", "old")
	r.until("the refusal", func() bool { return len(r.errs.all()) > 0 })
	r.Rename("old", "src")
	r.Write(tree{"src/g": ""})
	r.await(tree{"e/f": "1", "g": ""})
	r.stop()
	require.Empty(t, without(descriptors(t), before))
	goleak.VerifyNone(t, goroutines)
}

// descriptors lists what the process has open, apart from the runtime's poller.
func descriptors(t *testing.T) []string {
	paths, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	var open []string
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil && !strings.HasPrefix(target, "anon_inode:[event") {
			open = append(open, target)
		}
	}
	return open
}

func without(all, some []string) []string {
	return slices.DeleteFunc(all, func(s string) bool { return slices.Contains(some, s) })
}

// The sweep is off: in a large tree it would take far longer.
func TestAFileFilledThroughAMap(t *testing.T) {
	if onFake {
		t.Skip("only Linux tells who has a file open")
	}
	r := newRig(t, tree{"src/a": ""})
	r.sweeps, r.recent = false, patience
	r.spec.Filesystem = nil // The rig's own cannot tell who has a file open.
	r.start()
	file, err := os.Create(r.Path("src/out"))
	require.NoError(t, err)
	require.NoError(t, file.Truncate(4))
	mapped, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(t, err)
	r.awaitFile("dst/out", "\x00\x00\x00\x00")
	r.awaitRest()

	copy(mapped, "ab")
	r.awaitFile("dst/out", "ab\x00\x00")
	r.awaitRest()

	copy(mapped, "abcd") // The page is dirty already, so not even the times move.
	require.NoError(t, unix.Munmap(mapped))
	require.NoError(t, file.Close())
	r.awaitFile("dst/out", "abcd")
}

func TestAVolumeThatIsMountedAgainIsWatchedAgain(t *testing.T) {
	r := newRig(t, tree{"src/m/": "", "src/keep": ""})
	mount := func() error { return unix.Mount("volume", r.Path("src/m"), "tmpfs", 0, "") }
	unmount := func() { require.NoError(t, unix.Unmount(r.Path("src/m"), unix.MNT_DETACH)) }
	if err := mount(); err != nil {
		t.Skipf("cannot mount: %v", err)
	}
	t.Cleanup(unmount)
	r.Write(tree{"src/m/d/f": "1"})
	r.sweeps = true
	r.start()
	unmount()
	require.NoError(t, mount())
	r.Write(tree{"src/m/d/f": "2"})
	r.settle(tree{"m/d/f": "2", "keep": ""})
	require.Contains(t, r.notifier.Load().WatchList(), r.Path("src/m/d"))
}

// A disk that is mounted again looks just as it did, but the kernel has dropped its watches.
func TestAWatchThatIsSilentlyDroppedIsPlacedAgain(t *testing.T) {
	r := newRig(t, tree{"src/d/f": "1"})
	r.sweeps = true
	r.start()
	require.NoError(t, r.notifier.Load().Remove(r.Path("src/d")))
	r.awaitRest()
	require.Contains(t, r.notifier.Load().WatchList(), r.Path("src/d"))
}
