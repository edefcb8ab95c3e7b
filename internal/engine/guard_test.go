package engine_test

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/bridge"
	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// watchUntil watches in the background, and closes the channel after the first full pass that satisfies isAwaited.
func watchUntil(t *testing.T, spec treesync.Spec, isAwaited func(treesync.Result) bool) <-chan struct{} {
	passed := make(chan struct{})
	notePassed := sync.OnceFunc(func() { close(passed) })
	options := treesync.WatchOptions{OnSync: func(result treesync.Result, err error) {
		assert.NoError(t, err)
		if !result.Partial && isAwaited(result) {
			notePassed()
		}
	}}
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		defer notePassed()
		assert.NoError(t, treesync.Watch(ctx, spec, options))
	})
	t.Cleanup(func() {
		stop()
		watching.Wait()
	})
	return passed
}

// The inner task finds its new file in place already, so it has nothing to copy.
func TestAPlannedDeletionSparesWhatAnotherTaskHasSinceFoundRight(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{"src/a": "a", "inner/b": "b", "aside": "x", "dst/sub/b": "b", "dst/sub/x": "x"})
	inner := box.Spec()
	inner.From, inner.Into = []treesync.Source{{Path: "inner"}}, "dst/sub"
	inner.NoDelete, inner.NoTimes = true, true

	var innerHasBoth <-chan struct{}
	giveFromInner := sync.OnceFunc(func() {
		assert.NoError(t, os.Rename(box.Path("aside"), box.Path("inner/x")))
		<-innerHasBoth
	})
	box.Intercept(func(op, _ string) error {
		if op == "create" { // The outer task has planned, and is yet to delete.
			giveFromInner()
		}
		return nil
	})
	outer := box.Spec()

	group := &engine.Group{FS: disk.New()}
	for name, spec := range map[string]*treesync.Spec{"inner": &inner, "outer": &outer} {
		_, err := bridge.Join(group, name, spec)
		require.NoError(t, err)
	}
	innerHasBoth = watchUntil(t, inner, func(result treesync.Result) bool { return result.Unchanged == 2 })
	<-watchUntil(t, outer, func(treesync.Result) bool { return true })

	assert.Equal(t, treetest.Tree{"a": "a", "sub/b": "b", "sub/x": "x"}.WithParents(), box.Read("dst"))
}
