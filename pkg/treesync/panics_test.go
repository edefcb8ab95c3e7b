package treesync_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

const panicValue = "from the hook"

// panickingHooks each give a spec one hook that panics. Those that are marked do
// so before the run has reached its deletions.
var panickingHooks = map[string]struct {
	set          func(*treesync.Spec, *sandbox)
	beforeDelete bool
}{
	"SkipDir":  {func(s *treesync.Spec, _ *sandbox) { s.SkipDir = func(int, string) bool { panic(panicValue) } }, true},
	"EachFile": {func(s *treesync.Spec, _ *sandbox) { s.EachFile = func(*treesync.File) error { panic(panicValue) } }, true},
	"Keep": {func(s *treesync.Spec, _ *sandbox) {
		s.Keep = func(string, treesync.EntryType) bool { panic(panicValue) }
	}, true},
	"Transform while planning": {func(s *treesync.Spec, _ *sandbox) {
		s.EachFile = func(file *treesync.File) error {
			file.Transform = func([]byte) ([]byte, error) { panic(panicValue) }
			return nil
		}
	}, true},
	"Transform while copying": {panicInSecondTransform, true},
	"OnWarning": {func(s *treesync.Spec, _ *sandbox) {
		s.Include = []string{"**", "typo"}
		s.OnWarning = func(treesync.Warning) { panic(panicValue) }
	}, true},
	"OnProgress": {func(s *treesync.Spec, _ *sandbox) { s.OnProgress = func(treesync.Progress) { panic(panicValue) } }, false},
	"OnChange":   {func(s *treesync.Spec, _ *sandbox) { s.OnChange = func(treesync.Change) { panic(panicValue) } }, false},
}

// panicInSecondTransform edits each file once it has been planned, so that its copy
// cannot use the plan's result.
func panicInSecondTransform(spec *treesync.Spec, box *sandbox) {
	spec.EachFile = func(file *treesync.File) error {
		path := box.Path("src/" + file.SourcePath)
		file.Transform = func(content []byte) ([]byte, error) {
			if string(content) == "edited" {
				panic(panicValue)
			}
			return content, os.WriteFile(path, []byte("edited"), 0o644)
		}
		return nil
	}
}

var entryPoints = map[string]func(context.Context, treesync.Spec) error{
	"Sync": func(ctx context.Context, spec treesync.Spec) error {
		_, err := treesync.Sync(ctx, spec)
		return err
	},
	// The plan is not closed: a panic in Prepare gives the caller none to close.
	"Prepare": func(ctx context.Context, spec treesync.Spec) error {
		plan, err := treesync.Prepare(ctx, spec)
		if err == nil {
			_, err = plan.Apply(ctx)
		}
		return err
	},
	"Watch": func(ctx context.Context, spec treesync.Spec) error {
		return treesync.Watch(ctx, spec, treesync.WatchOptions{})
	},
}

func busyBox(t *testing.T) *sandbox {
	box := treetest.New(t, treetest.Native)
	files := tree{"dst/stale": "", "dst/d0": "in the way"}
	for i := range 24 {
		files[fmt.Sprintf("src/d%d/f%d", i%4, i)] = "new"
	}
	box.Write(files)
	return box
}

func requireCleanedUp(t *testing.T, box *sandbox) {
	t.Helper()
	require.NotContains(t, fmt.Sprint(box.Read("dst")), fsys.TempPrefix)
	lock, err := disk.New().TryLock(box.Path("dst"))
	require.NoError(t, err)
	require.NoError(t, lock.Close())
}

func TestAPanicInAHookReachesTheCallerAfterCleanUp(t *testing.T) {
	for hookName, hook := range panickingHooks {
		for entryName, enter := range entryPoints {
			t.Run(hookName+" in "+entryName, func(t *testing.T) {
				box := busyBox(t)
				spec := box.Spec()
				spec.Jobs = 4
				hook.set(&spec, box)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // Without a panic, Watch would go on.
				defer cancel()
				require.PanicsWithValue(t, panicValue, func() { _ = enter(ctx, spec) })
				requireCleanedUp(t, box)
				if hook.beforeDelete {
					require.Subset(t, box.Read("dst"), tree{"stale": "", "d0": "in the way"})
				}
			})
		}
	}
}

func TestAPanicInOnSyncEndsTheWatch(t *testing.T) {
	box := busyBox(t)
	options := treesync.WatchOptions{OnSync: func(treesync.Result, error) { panic(panicValue) }}
	require.PanicsWithValue(t, panicValue, func() { _ = treesync.Watch(t.Context(), box.Spec(), options) })
	requireCleanedUp(t, box)
}

func TestAPanicInAHookReachesACallerThatOnlyAsks(t *testing.T) {
	box := busyBox(t)
	spec, other := box.Spec(), box.Spec()
	other.Into = "dst/d1"
	panickingHooks["EachFile"].set(&spec, box)
	require.PanicsWithValue(t, panicValue, func() { _, _ = treesync.Explain(t.Context(), spec, "stale") })
	require.PanicsWithValue(t, panicValue, func() { _ = treesync.CheckOverlap(t.Context(), spec, other) })
	require.PanicsWithValue(t, panicValue, func() { _ = treesync.CheckOverlap(t.Context(), other, spec) })
}

// panickingFs panics when a directory is opened.
type panickingFs struct{ afero.Fs }

func (panickingFs) Open(string) (afero.File, error) { panic(panicValue) }

func TestAPanicInASourcesFilesystemLetsGoOfTheDestination(t *testing.T) {
	for _, entryName := range []string{"Sync", "Prepare"} {
		t.Run(entryName, func(t *testing.T) {
			box := busyBox(t)
			spec := box.Spec()
			spec.From = []treesync.Source{{Path: "/", Filesystem: panickingFs{afero.NewMemMapFs()}}}
			require.PanicsWithValue(t, panicValue, func() { _ = entryPoints[entryName](t.Context(), spec) })
			requireCleanedUp(t, box)
		})
	}
}
