package proof

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

// onNewVolume has so many files to update, to create and to delete in volume/dst,
// and a file that becomes a directory.
func onNewVolume(t *testing.T, files int) (p *process, image string) {
	p = newProcess(t)
	image = p.format("32M", "mkfs.ext4", "-q")
	p.mount("volume", "mount", "-o", "loop", image)
	tree := treetest.Tree{"src/kind/f": "now a directory", "volume/dst/kind": "a file"}
	for i := range files {
		tree[fmt.Sprint("src/edited", i)], tree[fmt.Sprint("volume/dst/edited", i)] = "the new bytes", "old"
		tree[fmt.Sprint("src/new/f", i)], tree[fmt.Sprint("volume/dst/stale", i)] = "new", "stale"
	}
	p.Write(tree)
	p.tool("sync", "-f", p.Path("volume"))
	return p, image
}

func TestAFlushedSyncSurvivesAPowerCut(t *testing.T) {
	for name, files := range map[string]int{"one by one": 2, "in a batch": 40} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, image := onNewVolume(t, files)
			p.syncPaths(0, "src", "volume/dst", "--fsync", "--no-trash")
			p.tool("xfs_io", "-x", "-c", "shutdown", p.Path("volume"))
			p.tool("umount", p.Path("volume"))
			p.tool("mount", "-o", "loop", image, p.Path("volume"))
			p.Require("volume/dst", p.Read("src"))
		})
	}
}

func TestABatchIsFlushedBeforeItIsNamedAndBeforeDeleting(t *testing.T) {
	t.Parallel()
	treetest.NeedProgram(t, "strace")
	p, _ := onNewVolume(t, 40)
	p.wrapper = []string{"strace", "-fqqy", "-e", "trace=fsync,syncfs,renameat,renameat2,unlinkat"}
	trace := p.syncPaths(0, "src", "volume/dst", "--fsync", "--no-trash")

	var calls []string
	for _, call := range regexp.MustCompile(`(fsync|syncfs|rename|unlink)\w*\(\d+<[^>]*/volume/dst`).FindAllStringSubmatch(trace, -1) {
		calls = append(calls, call[1])
	}
	const creations, updates, swap, deletions = "syncfs rename syncfs", " rename syncfs", " unlink rename syncfs", " unlink syncfs"
	require.Equal(t, creations+updates+swap+deletions, strings.Join(slices.Compact(calls), " "))
}

func TestABatchIsDiscardedIfItCannotBeFlushed(t *testing.T) {
	t.Parallel()
	treetest.NeedProgram(t, "strace")
	p, _ := onNewVolume(t, 40)
	before := p.Read("volume/dst")
	p.wrapper = []string{"strace", "-fqq", "-e", "trace=syncfs", "-e", "inject=syncfs:error=EIO"}
	require.Contains(t, p.syncPaths(1, "src", "volume/dst", "--fsync", "--no-trash"), "input/output error")
	p.Require("volume/dst", before)
}
