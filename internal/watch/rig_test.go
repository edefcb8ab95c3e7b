package watch_test

import (
	"context"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/treesync/treesync/internal/watch"
	"github.com/treesync/treesync/internal/watch/notify"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

type tree = treetest.Tree

const (
	linkTo = treetest.LinkTo
	// patience is only used up by a test that fails.
	patience  = 30 * time.Second
	onWindows = runtime.GOOS == "windows"
)

// tick is the pause between two looks at a condition.
var tick = 5 * time.Millisecond

// fakeVariable is set in a run of these tests on the fake for kqueue.
const fakeVariable = "WATCH_TEST_KQUEUE"

var (
	onFake   = os.Getenv(fakeVariable) != ""
	onKqueue = onFake || (runtime.GOOS != "linux" && !onWindows)
)

// rigs maps the root of each sandbox to its rig, for the one hook that all share.
var rigs sync.Map

func TestMain(m *testing.M) {
	if os.Getenv(commandVariable) != "" {
		os.Exit(actAsCommand(os.Args[1], os.Args[2:]))
	}
	// These tests mostly wait, so more can run at once than there are cores.
	// Under Wine, each of their looks at the files costs far more.
	parallel := "32"
	if onWindows {
		parallel, tick = "4", 8*tick
	}
	must(flag.Set("test.parallel", parallel))
	watch.Tune(func(dir string) watch.Tuning {
		r, _ := rigs.Load(dir)
		return r.(*rig).tune()
	})
	goleak.VerifyTestMain(m)
}

// rig is a watch in a sandbox, with a record of all that it does and says.
type rig struct {
	*treetest.Sandbox
	t       *testing.T
	spec    treesync.Spec
	options treesync.WatchOptions
	// tuning puts no routine pass off by default, so that a test can tell when none is pending.
	tuning watch.Tuning
	// system names the one to behave as, which allows so many open files.
	system    string
	fileLimit int
	// sweeps is off where no event is lost, since a sweep would hide a lost watch.
	sweeps bool
	// recent replaces the system's time for which a changed directory is polled.
	recent time.Duration
	stop   func()

	barrierDir string
	notifier   atomic.Pointer[tappedNotifier]
	// descriptors counts those that the fake for kqueue has open.
	descriptors atomic.Int64 //nolint:unused,nolintlint // Only Linux has the stand-in for kqueue.

	// losing drops every event while it is set.
	losing   atomic.Bool
	watched  record[string]
	traps    record[treetest.Interceptor]
	results  record[treesync.Result]
	errs     record[error]
	changes  record[treesync.Change]
	warnings record[treesync.Warning]
}

type record[T any] struct {
	mu    sync.Mutex
	items []T
}

func (r *record[T]) add(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
}

func (r *record[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.items)
}

// newRig makes the test parallel, and prepares a watch of src into dst.
func newRig(t *testing.T, files tree) *rig {
	t.Parallel()
	return rigOn(t, treetest.Native, files)
}

func rigOn(t *testing.T, backend treetest.Backend, files tree) *rig {
	r := &rig{Sandbox: treetest.New(t, backend), t: t}
	r.Write(files)
	r.Intercept(r.intercept)
	rigs.Store(r.Root, r)
	t.Cleanup(func() { rigs.Delete(r.Root) })
	r.tuning.Probe, r.barrierDir = watch.NewProbe(), t.TempDir()
	r.system, r.fileLimit, r.sweeps = runtime.GOOS, 30_000, onKqueue
	if onFake {
		r.system = "darwin"
	}
	r.spec = r.Spec()
	r.spec.OnChange, r.spec.OnWarning = r.changes.add, r.warnings.add
	r.options.OnSync = func(result treesync.Result, err error) {
		if err != nil {
			r.errs.add(err)
		}
		r.results.add(result)
	}
	return r
}

func (r *rig) tune() watch.Tuning {
	open := notify.OpenNative
	if r.system != runtime.GOOS && r.system != "linux" {
		open = r.openFakeKqueue
	}
	tuning := r.tuning
	tuning.System = notify.SystemFor(r.system, open, func() int { return r.fileLimit })
	tuning.System.Open = r.tap(tuning.System.Open)
	tuning.System.SweepPause, tuning.System.Recent = time.Hour, r.recent
	// Through the rig's own filesystem, a look for writers would only spring the traps.
	tuning.System.TellsOfWriters = tuning.System.TellsOfWriters && r.spec.Filesystem == nil
	if r.sweeps {
		tuning.System.SweepPause = 2 * tick
	}
	return tuning
}

func (r *rig) intercept(op, path string) error {
	path = filepath.ToSlash(path)
	for _, trap := range r.traps.all() {
		if err := trap(op, path); err != nil {
			return err
		}
	}
	if op == "watch" {
		r.watched.add(path)
	}
	return nil
}

// passes counts those that have begun, whether or not they are reported.
func (r *rig) passes() int64 { return r.tuning.Probe.Passes() }

// putOffRoutinePasses leaves the mirror to quick passes, and the full ones that they ask for.
func (r *rig) putOffRoutinePasses() { r.tuning.Spacing = 1 << 22 }

func (r *rig) syncOnce() {
	r.t.Helper()
	_, err := treesync.Sync(r.t.Context(), r.Spec())
	require.NoError(r.t, err)
}

// refusal returns the error of a watch that must end by itself.
func (r *rig) refusal() error {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return treesync.Watch(ctx, r.spec, r.options)
}

func needEventsAfterMoves(t *testing.T) {
	if underWine() {
		t.Skip("Wine reports the changes in a moved directory under its old path")
	}
}

func needAncestorRenames(t *testing.T) {
	if onWindows && !underWine() {
		t.Skip("Windows refuses to rename a directory above a watched one")
	}
}

// Rename and Remove try again, as programs on Windows must while a pass has a file open.
func (r *rig) Rename(from, to string) {
	r.t.Helper()
	r.insist(func() error { return r.Files.Rename(r.Path(from), r.Path(to)) })
}

func (r *rig) Remove(path string) {
	r.t.Helper()
	info, err := os.Lstat(r.Path(path))
	r.insist(func() error { return r.Files.RemoveAll(r.Path(path)) })
	if underWine() && err == nil && !info.IsDir() {
		// A deleted file keeps its name until the watcher closes it, and takes along what is written meanwhile.
		r.until("the deletion of "+path, func() bool { return !r.exists(path) })
	}
}

func (r *rig) insist(do func() error) {
	r.t.Helper()
	deadline := time.Now().Add(patience)
	err := do()
	for onWindows && err != nil && time.Now().Before(deadline) {
		time.Sleep(tick)
		err = do()
	}
	require.NoError(r.t, err)
}

// launch starts the watch, which must then last until it is stopped.
func (r *rig) launch() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(r.t, treesync.Watch(ctx, r.spec, r.options))
		assert.Error(r.t, ctx.Err(), "Watch returned by itself")
	})
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(r.stop)
}

// start is launch, and waits for the first pass.
func (r *rig) start() {
	r.t.Helper()
	r.launch()
	r.until("the first pass", func() bool { return r.fullPasses() > 0 })
}

// fullPasses counts those that were reported.
func (r *rig) fullPasses() int {
	return len(slices.DeleteFunc(r.results.all(), func(result treesync.Result) bool { return result.Partial }))
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	require.Eventually(r.t, holds, patience, tick, "waiting for %s", what)
}

// await waits until the destination holds exactly the tree.
func (r *rig) await(want tree) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		got, err := r.TryRead(r.spec.Into)
		require.NoError(t, err)
		require.Equal(t, want.WithParents(), got)
	}, patience, tick)
}

// awaitFile waits for the content of one file in the sandbox.
func (r *rig) awaitFile(path, want string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		got, err := os.ReadFile(r.Path(path))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}, patience, tick)
}

func (r *rig) awaitMode(path string, want fs.FileMode) {
	r.t.Helper()
	r.until("the mode of "+path, func() bool {
		info, err := os.Lstat(r.Path(path))
		return err == nil && info.Mode().Perm() == want
	})
}

// settle is await, after which no pass is pending: only a live watch can bring
// the next change across.
func (r *rig) settle(want tree) {
	r.t.Helper()
	r.await(want)
	r.awaitRest()
}

// awaitRest is a barrier: the watcher has heard of all that was done before, has run
// every pass that it calls for, and has started the command.
func (r *rig) awaitRest() {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	for {
		before := r.passes()
		r.flushEvents()
		r.awaitSweep()
		isAtRest, err := r.tuning.Probe.IsAtRest(ctx)
		require.NoError(r.t, err, "the passes never stop")
		if isAtRest && r.passes() == before {
			return
		}
		time.Sleep(4 * tick)
	}
}

// awaitIdleCommand also waits for the command's end.
func (r *rig) awaitIdleCommand() {
	r.t.Helper()
	r.awaitRest()
	r.until("the command to end", func() bool { return r.tuning.Probe.IsCommandIdle(r.t.Context()) })
}

// requireNoPass checks that a watch takes no notice of something.
func (r *rig) requireNoPass(do func()) {
	r.t.Helper()
	r.awaitRest()
	before := r.passes()
	do()
	r.awaitRest()
	require.Equal(r.t, before, r.passes(), "a pass was started")
}

// holdAt stops whoever next comes to an operation, until release is called.
func (r *rig) holdAt(op, path string) (arrived, release func()) {
	var taken atomic.Bool
	released := make(chan struct{})
	r.traps.add(func(gotOp, gotPath string) error {
		if gotOp == op && gotPath == path && taken.CompareAndSwap(false, true) {
			select {
			case <-released:
			case <-r.t.Context().Done():
			}
		}
		return nil
	})
	arrived = func() {
		r.t.Helper()
		r.until(op+" of "+path, taken.Load)
	}
	return arrived, func() { close(released) }
}

// failAt makes an operation fail on all paths with a prefix, until mend is called.
func (r *rig) failAt(op, prefix string, err error) (failures *atomic.Int64, mend func()) {
	var mended atomic.Bool
	failures = new(atomic.Int64)
	r.traps.add(func(gotOp, gotPath string) error {
		if gotOp != op || !strings.HasPrefix(gotPath, prefix) || mended.Load() {
			return nil
		}
		failures.Add(1)
		return err
	})
	return failures, func() { mended.Store(true) }
}

// count counts an operation on a path, from now on.
func (r *rig) count(op, path string) *atomic.Int64 {
	calls := new(atomic.Int64)
	r.traps.add(func(gotOp, gotPath string) error {
		if gotOp == op && gotPath == path {
			calls.Add(1)
		}
		return nil
	})
	return calls
}

// keepDoing repeats something with hardly a pause, until the test ends.
func (r *rig) keepDoing(do func() error) {
	var doing sync.WaitGroup
	doing.Go(func() {
		for r.t.Context().Err() == nil && assert.NoError(r.t, do()) {
			time.Sleep(time.Millisecond)
		}
	})
	r.t.Cleanup(doing.Wait)
}

func (r *rig) appendTo(path string) error {
	file, err := os.OpenFile(r.Path(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, _ = file.WriteString("more\n")
	return file.Close()
}

func (r *rig) exists(path string) bool {
	_, err := os.Lstat(r.Path(path))
	return err == nil
}

// watches lists the directories that have ever been watched.
func (r *rig) watches() []string {
	return slices.Compact(slices.Sorted(slices.Values(r.watched.all())))
}

// requireHeld waits for a refusal and for retries, which must say and change nothing.
func (r *rig) requireHeld(reason error, want tree) {
	r.t.Helper()
	r.until("the refusal", func() bool { return len(r.errs.all()) > 0 })
	before := r.passes()
	r.until("a retry", func() bool { return r.passes() > before+1 })
	require.Len(r.t, r.errs.all(), 1)
	require.ErrorIs(r.t, r.errs.all()[0], reason)
	r.Require(r.spec.Into, want)
}
