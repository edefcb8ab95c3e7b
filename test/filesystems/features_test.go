package filesystems_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
)

func TestABackupHoldsTheOldFiles(t *testing.T) {
	filesystems.Each(t, filesystems.Kinds, func(t *testing.T, box *sandbox) {
		old := tree{"a": "old", "d/stale": "stale", "becomes-dir": "file"}
		for path, content := range old {
			box.Write(tree{"dst/" + path: content})
		}
		box.Write(tree{"src/a": "new", "src/becomes-dir/b": "b"})
		spec := box.Spec()
		spec.BackupDir = "backups"
		result := mustSync(t, spec)
		box.Require("dst", box.Read("src"))
		box.Require("backups/"+filepath.Base(result.Backup), old)
	})
}

func TestWatchPolls(t *testing.T) {
	filesystems.Each(t, filesystems.Kinds, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/first": "text"})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		onSync := func(result treesync.Result, err error) {
			if !assert.NoError(t, err) || result.Deleted > 0 {
				stop()
			} else if _, err := box.Files.Stat(box.Path("src/first")); err == nil {
				assert.NoError(t, box.Files.Rename(box.Path("src/first"), box.Path("src/second")))
			}
		}
		require.NoError(t, treesync.Watch(ctx, box.Spec(), treesync.WatchOptions{Poll: time.Millisecond, OnSync: onSync}))
		box.Require("dst", tree{"second": "text"})
	})
}
