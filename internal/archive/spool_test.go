package archive_test

import (
	"context"
	"io/fs"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

const largeSize = 64 << 20

func largeTarball(t *testing.T) string {
	return compress(t, "gzip", tarOf(t, tarFile("large", strings.Repeat("12345678", largeSize/8)), tarFile("last", "last")))
}

func spoolIn(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestALargeTarballTakesLittleMemoryAndLeavesNoFile(t *testing.T) {
	box, spec := holding(t, treetest.Native, largeTarball(t))
	box.Write(tree{"tmp/": ""})
	spoolIn(t, box.Path("tmp"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	mustSync(t, spec)
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(largeSize/2))
	require.EqualValues(t, largeSize, box.Info("dst/large").Size)
	require.Equal(t, "last", box.Read("dst")["last"])
	box.Require("tmp", tree{})
}

func TestOnlyALargeTarballNeedsATemporaryDirectory(t *testing.T) {
	box, spec := holding(t, treetest.Native, largeTarball(t))
	spoolIn(t, box.Path("missing"))
	err := mustChangeNothing(t, box, spec)
	require.ErrorAs(t, err, new(*treesync.FailureError))
	require.ErrorContains(t, err, "temporary copy")
	require.ErrorContains(t, err, "set TMP")
	require.NotErrorIs(t, err, fs.ErrNotExist, "the source is there")

	box.Write(tree{"src": compress(t, "gzip", tarOf(t, tarFile("f", "f")))})
	mustSync(t, spec)
	box.Require("dst", tree{"f": "f"})
}

// stoppingFS ends a context when its archive is opened.
type stoppingFS struct {
	fstest.MapFS
	stop func()
}

func (s stoppingFS) Open(name string) (fs.File, error) {
	if name == "archive" {
		s.stop()
	}
	return s.MapFS.Open(name)
}

func TestOpeningCanBeStopped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	box := treetest.New(t, treetest.Memory)
	spec := box.Spec()
	files := fstest.MapFS{"archive": {Data: []byte(compress(t, "gzip", soundTar(t)))}}
	spec.From[0] = treesync.Source{FS: stoppingFS{files, cancel}, Path: "archive", Unpack: true}
	_, err := treesync.Sync(ctx, spec)
	require.ErrorIs(t, err, context.Canceled)
	require.Nil(t, box.Read("dst"))
}
