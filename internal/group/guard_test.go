package group_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// The inner task gets a new file when the outer one has planned to delete it. If the
// file is in place already, the inner task has nothing to copy.
func TestAPlannedDeletionSparesWhatAnotherTaskHasSinceTakenOn(t *testing.T) {
	for name, inPlace := range map[string]string{"copied": "old", "found right": "x"} {
		t.Run(name, func(t *testing.T) {
			box := treetest.New(t, treetest.Native)
			box.Write(treetest.Tree{"src/a": "a", "inner/b": "b", "aside": "x", "dst/sub/b": "b", "dst/sub/x": inPlace})

			innerHasBoth := make(chan struct{})
			noteBoth := sync.OnceFunc(func() { close(innerHasBoth) })
			giveFromInner := sync.OnceFunc(func() {
				assert.NoError(t, os.Rename(box.Path("aside"), box.Path("inner/x")))
				select {
				case <-innerHasBoth:
				case <-time.After(time.Minute):
					assert.Fail(t, "the inner task never saw its new file")
				}
			})
			box.Intercept(func(op, path string) error {
				if op == "create" && !strings.Contains(path, "sub") { // The outer task has planned, and is yet to delete.
					giveFromInner()
				}
				return nil
			})
			inner, outer := box.Spec(), box.Spec()
			inner.From, inner.Into = []treesync.Source{{Path: "inner"}}, "dst/sub"
			inner.NoDelete, inner.NoTimes = true, true
			outer.Preserve.Include = []string{"sub/b"}

			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			group := treesync.Group{Tasks: []treesync.Task{{Name: "inner", Spec: inner}, {Name: "outer", Spec: outer}}}
			require.NoError(t, group.Watch(ctx, treesync.GroupOptions{
				OnWatching: stop,
				OnSync: func(task string, result treesync.Result, err error) {
					assert.NoError(t, err)
					if task == "inner" && !result.Partial && result.Unchanged+result.Updated == 2 {
						noteBoth()
					}
				},
			}))
			assert.Equal(t, treetest.Tree{"a": "a", "sub/b": "b", "sub/x": "x"}.WithParents(), box.Read("dst"))
		})
	}
}
