package treesync_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// opensDuring counts the files that a sync opens.
func opensDuring(t *testing.T, box *sandbox) int64 {
	var opens atomic.Int64
	spy := *box
	spy.Intercept(func(op, _ string) error {
		if op == "open" {
			opens.Add(1)
		}
		return nil
	})
	require.Empty(t, mustSync(t, spy.Spec()).changes)
	return opens.Load()
}

func TestOtherBytesOfTheSameSizeAndDateArrive(t *testing.T) {
	for name, date := range map[string]time.Time{"npm": time.Date(1985, 10, 26, 8, 15, 0, 0, time.UTC), "nix": time.Unix(1, 0), "recent": someDate} {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
				for _, text := range []string{"v1", "v2"} {
					box.Write(tree{"src/f": text})
					box.Touch("src/f", date)
					mustSync(t, box.Spec())
					box.Require("dst", tree{"f": text})
				}
			})
		})
	}
}

func TestAnOlderSourceIsSeenByAFixedDateOrByContent(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/fixed": "v1", "src/dated": "v1", "dst/fixed": "v2", "dst/dated": "v2"})
		for _, side := range []string{"src", "dst"} {
			box.Touch(side+"/fixed", time.Unix(1, 0))
			box.Touch(side+"/dated", someDate)
			outlast(t, box, side+"/dated")
		}
		spec := box.Spec()
		require.Equal(t, []string{"update fixed"}, mustSync(t, spec).changes, "the other is the documented blind spot")
		spec.Compare = treesync.CompareContent
		require.Equal(t, []string{"update dated"}, mustSync(t, spec).changes)
	})
}

func TestEqualBytesOnlyGetTheirMetadata(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "same", "dst/f": "same"})
		box.Touch("src/f", someDate)
		inode := box.Info("dst/f").ID

		r := mustSync(t, box.Spec())
		require.Equal(t, []string{"metadata f"}, r.changes)
		require.False(t, r.Changed(), "a time is no change")
		require.True(t, someDate.Equal(box.Info("dst/f").Modified))

		box.Chmod("src/f", 0o600)
		outlast(t, box, "src/f")
		r = mustSync(t, box.Spec())
		require.True(t, r.Changed())
		require.Zero(t, r.Bytes)
		require.Equal(t, fs.FileMode(0o600), box.Info("dst/f").Perm)
		require.Equal(t, inode, box.Info("dst/f").ID)
		require.Zero(t, opensDuring(t, box))
	})
}

func TestADoubtIsSettledOnce(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "same"})
		mustSync(t, box.Spec())
		box.Chmod("dst/f", 0o644|fs.ModeSetuid)
		outlast(t, box, "dst/f")
		box.Chmod("src/f", 0o644)
		outlast(t, box, "src/f")
		require.EqualValues(t, 2, opensDuring(t, box))
		require.Zero(t, opensDuring(t, box))
		info, err := os.Stat(box.Path("dst/f"))
		require.NoError(t, err)
		require.Equal(t, 0o644|fs.ModeSetuid, info.Mode(), "settling it changes nothing")
	})
}

func TestNoTimesLeavesEqualFilesUntouched(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/same": "same", "src/edited": "new", "dst/same": "same", "dst/edited": "old"})
		box.Touch("src/same", someDate)
		box.Touch("src/edited", someDate)
		box.Touch("dst/edited", someDate)
		before, spec := box.Info("dst/same"), box.Spec()
		spec.NoTimes = true
		require.Equal(t, []string{"update edited"}, mustSync(t, spec).changes)
		require.Equal(t, before, box.Info("dst/same"))
		require.True(t, box.Info("dst/edited").Modified.After(someDate))
	})
}

func TestAHardLinkedFileIsNeverChangedInPlace(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/mode": "same", "src/time": "same", "src/inode": "x", "outside/mode": "same", "outside/time": "same", "dst/": ""})
		box.Chmod("src/mode", 0o755)
		box.Touch("src/time", someDate)
		for _, path := range []string{"outside/mode", "outside/time", "src/inode"} {
			require.NoError(t, os.Link(box.Path(path), box.Path("dst/"+filepath.Base(path))))
		}
		modified := box.Info("outside/time").Modified
		require.Equal(t, []string{"metadata mode", "metadata time"}, mustSync(t, box.Spec()).changes)
		require.Equal(t, fs.FileMode(0o755), box.Info("dst/mode").Perm)
		require.Equal(t, fs.FileMode(0o644), box.Info("outside/mode").Perm)
		require.Equal(t, modified, box.Info("outside/time").Modified)
		require.Equal(t, box.Info("src/inode").ID, box.Info("dst/inode").ID)
	})
}

func TestAFileEditedAfterItWasComparedIsCopied(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "v1", "dst/f": "v1"})
		box.Touch("src/f", someDate)
		outlast(t, box, "src/f")
		spec := box.Spec()
		afterPlanning(box, &spec, func() {
			box.Write(tree{"src/f": "v2"})
			box.Touch("src/f", someDate)
		})
		require.Equal(t, []string{"update f"}, mustSync(t, spec).changes)
		box.Require("dst", tree{"f": "v2"})
	})
}
