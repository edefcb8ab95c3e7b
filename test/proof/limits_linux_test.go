package proof

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// dig makes a chain of directories with a file in each, by descriptors, since
// its path soon passes the kernel's limit.
func dig(t *testing.T, box *treetest.Sandbox, top string, depth int) {
	box.Write(treetest.Tree{top + "/": ""})
	dir, err := syscall.Open(box.Path(top), syscall.O_DIRECTORY, 0)
	require.NoError(t, err)
	for range depth {
		require.NoError(t, syscall.Mkdirat(dir, "d", 0o755))
		below, err := syscall.Openat(dir, "d", syscall.O_DIRECTORY, 0)
		require.NoError(t, err)
		require.NoError(t, syscall.Mknodat(below, "f", syscall.S_IFREG|0o644, 0))
		require.NoError(t, syscall.Close(dir))
		dir = below
	}
	require.NoError(t, syscall.Close(dir))
	t.Cleanup(func() { require.NoError(t, exec.Command("rm", "-rf", box.Path("src"), box.Path("dst")).Run()) })
}

func TestTheDeepestTreeAndOneDeeper(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	dig(t, p.Sandbox, "src", fsys.MaxDepth)
	entries := 2 * fsys.MaxDepth
	require.Equal(t, fmt.Sprintf("%d created\n", entries), p.sync(0))
	require.Equal(t, fmt.Sprintf("up to date, %d unchanged\n", entries), p.sync(0))
	require.Contains(t, p.sync(2, "--from", "deeper=src"), "limit of 4096")
	require.Equal(t, fmt.Sprintf("%d deleted\n", entries), p.sync(0, "--include", "*.none", "--allow-empty"))
}

func TestFewDescriptors(t *testing.T) {
	p := newProcess(t)
	dig(t, p.Sandbox, "src", 150)
	dig(t, p.Sandbox, "dst/stale", 150)
	p.wrapper = []string{"sh", "-c", `ulimit -n 32 && exec "$@"`, "sh"}
	p.sync(0, "--jobs", "64", "--backup-dir", "backups")
	p.Require("dst", p.Read("src"))
}

func TestHolesStayHoles(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *treetest.Sandbox) {
		const size = 64 << 20
		for name, data := range map[string][]int64{"none": nil, "head": {0}, "tail": {size - 4}, "several": {5000, size / 2}} {
			box.Write(treetest.Tree{"src/" + name: ""})
			file, err := os.OpenFile(box.Path("src/"+name), os.O_WRONLY, 0)
			require.NoError(t, err)
			require.NoError(t, file.Truncate(size))
			for _, at := range data {
				_, err = file.WriteAt([]byte("data"), at)
				require.NoError(t, err)
			}
			require.NoError(t, file.Close())

			_, err = treesync.Sync(t.Context(), box.Spec())
			require.NoError(t, err)
			require.NoError(t, exec.Command("cmp", box.Path("src/"+name), box.Path("dst/"+name)).Run())
			var stat syscall.Stat_t
			require.NoError(t, syscall.Stat(box.Path("dst/"+name), &stat))
			require.Less(t, stat.Blocks*512, int64(size/8), name)
		}
	})
}

func TestSpecialFilesAreNeverOpened(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "dst/": ""})
	for _, path := range []string{"src/fifo", "dst/f", "dst/stale"} {
		require.NoError(t, syscall.Mkfifo(p.Path(path), 0o644))
	}
	require.Contains(t, p.sync(0), `skipped "src/fifo"`)
	p.Require("dst", treetest.Tree{"f": "f"})
}

// TestAnUnchangedFileCostsTwoStats counts work, which unlike time does not vary.
func TestAnUnchangedFileCostsTwoStats(t *testing.T) {
	const dirs, files = 20, 1000
	box := treetest.New(t, treetest.Native)
	sync := func() {
		spec := box.Spec()
		spec.CacheDir = box.Path("cache")
		_, err := treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
	}
	allocationsWith := func(n int) float64 {
		for i := range n {
			box.Write(treetest.Tree{fmt.Sprintf("src/%d/%d.txt", i%dirs, i): "x"})
		}
		box.Age("src")
		sync()
		return testing.AllocsPerRun(1, sync)
	}
	overhead := allocationsWith(dirs)
	require.Less(t, allocationsWith(files)-overhead, float64(files/10), "a file costs no allocation")

	var onFiles atomic.Int64
	box.Intercept(func(_, path string) error {
		if strings.HasSuffix(path, ".txt") {
			onFiles.Add(1)
		}
		return nil
	})
	sync()
	require.EqualValues(t, 2*files, onFiles.Load())
}

// TestDeletingADeepTreeIsLinear counts the directories opened, with far fewer handles than levels.
func TestDeletingADeepTreeIsLinear(t *testing.T) {
	const depth = 1000
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{"src/f": "f"})
	dig(t, box, "dst/stale", depth)
	t.Cleanup(func() { require.NoError(t, exec.Command("rm", "-rf", box.Path("backups")).Run()) })
	var opens atomic.Int64
	box.Intercept(func(op, _ string) error {
		if op == "opendir" {
			opens.Add(1)
		}
		return nil
	})
	spec := box.Spec()
	spec.BackupDir, spec.Jobs, spec.Force = "backups", 1, true
	result, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	require.Equal(t, 2*depth+1, result.Deleted)
	require.Less(t, opens.Load(), int64(10*depth))
}
