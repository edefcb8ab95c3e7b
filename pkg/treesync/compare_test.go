package treesync_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

func TestOtherBytesOfTheSameSizeAndDateArrive(t *testing.T) {
	for name, date := range map[string]time.Time{"npm": time.Date(1985, 10, 26, 8, 15, 0, 0, time.UTC), "nix": time.Unix(1, 0), "recent": someDate} {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
				for _, text := range []string{"v1", "v2"} {
					box.Write(tree{"src/f": text})
					box.Touch("src/f", date)
					mustSync(t, recording(box))
					box.Require("dst", tree{"f": text})
				}
			})
		})
	}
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

		box.Chmod("src/f", 0o400)
		r = mustSync(t, box.Spec())
		require.True(t, r.Changed())
		require.Zero(t, r.Bytes)
		box.RequireMode("dst/f", 0o400)
		require.Equal(t, inode, box.Info("dst/f").ID)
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
		box.Chmod("src/mode", 0o555)
		box.Touch("src/time", someDate)
		for _, path := range []string{"outside/mode", "outside/time", "src/inode"} {
			require.NoError(t, os.Link(box.Path(path), box.Path("dst/"+filepath.Base(path))))
		}
		modified := box.Info("outside/time").Modified
		require.Equal(t, []string{"metadata mode", "metadata time"}, mustSync(t, box.Spec()).changes)
		box.RequireMode("dst/mode", 0o555)
		box.RequireMode("outside/mode", 0o644)
		require.Equal(t, modified, box.Info("outside/time").Modified)
		require.Equal(t, box.Info("src/inode").ID, box.Info("dst/inode").ID)
	})
}

func TestAFileEditedAfterItWasComparedIsCopied(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "v1", "dst/f": "v1"})
		box.Touch("src/f", someDate)
		box.Age("src")
		spec := box.Spec()
		afterPlanning(box, &spec, func() {
			box.Write(tree{"src/f": "v2"})
			box.Touch("src/f", someDate)
		})
		require.Equal(t, []string{"update f"}, mustSync(t, spec).changes)
		box.Require("dst", tree{"f": "v2"})
	})
}
