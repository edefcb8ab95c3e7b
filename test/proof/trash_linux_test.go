package proof

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func (p *process) undo() {
	p.t.Helper()
	command := p.command("dst")
	command.Args[len(command.Args)-2] = "undo"
	output, err := command.CombinedOutput()
	require.NoError(p.t, err, "%s", output)
}

func TestTheTrashOnAnotherVolumeKeepsOwners(t *testing.T) {
	p := newProcess(t)
	p.mount("dst", "mount", "-t", "tmpfs", "tmpfs")
	mine := treetest.Tree{"f": "old", "d/mine": "mine", "d/l": link + "mine"}
	p.Write(under("dst", mine))
	p.Write(treetest.Tree{"src/f": "new!"})
	p.tool("chown", "-hR", "12:34", p.Path("dst/d"))
	p.tool("chmod", "4640", p.Path("dst/d/mine"))
	p.Touch("dst/d/mine", withFraction)

	require.True(t, strings.HasSuffix(p.sync(0), "treesync undo dst\n"))
	p.undo()
	p.Require("dst", mine)
	require.Equal(t, "4640", p.tool("stat", "--format=%a", p.Path("dst/d/mine")))
	require.True(t, withFraction.Equal(p.Info("dst/d/mine").Modified))
	require.Equal(t, "12:34\n12:34\n12:34", p.tool("stat", "--format=%u:%g", p.Path("dst/d"), p.Path("dst/d/mine"), p.Path("dst/d/l")))
}

func TestATrashOnAFullDiskLosesNothing(t *testing.T) {
	p := newProcess(t)
	p.mount("trash", "mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs")
	p.Write(treetest.Tree{"src/f": "new", "dst/f": strings.Repeat("f", 100<<10)})
	require.Contains(t, p.sync(2, "--dry-run"), "whose volume has room for")

	// These would fit, but for the run's list.
	mine := treetest.Tree{"f": strings.Repeat("f", 60<<10), "stale": "s"}
	p.Write(under("dst", mine))
	require.Contains(t, p.sync(1), "--no-trash")
	p.Require("dst", mine)
	require.Empty(t, treesync.ListTrash(p.Path("trash")))

	require.Error(t, os.WriteFile(p.Path("trash/filler"), make([]byte, 100<<10), 0o644))
	require.Contains(t, p.sync(2), "--no-trash")
	p.Require("dst", mine)
}

func TestAnOrdinaryUserGetsReadOnlyDirectoriesBack(t *testing.T) {
	p := newProcess(t)
	mine := treetest.Tree{"mod/pkg/f": "f", "secret": "s"}
	p.Write(under("dst", mine))
	p.Write(treetest.Tree{"src/f": "f"})
	p.Chmod("dst/secret", 0o200)
	p.Chmod("dst/mod/pkg", 0o555)
	p.Chmod("dst/mod", 0o555)
	p.dropRoot()
	p.sync(0)
	p.undo()
	p.RequireMode("dst/mod/pkg", 0o555)
	p.RequireMode("dst/secret", 0o200)
	p.Chmod("dst/secret", 0o600)
	p.Require("dst", mine)
	runs, err := filepath.Glob(p.Path("trash/into-*/*"))
	require.NoError(t, err)
	require.Len(t, runs, 1, "only the undo is left")
}

// TestAKilledRunCanBeUndone kills the process at each call that changes a name.
func TestAKilledRunCanBeUndone(t *testing.T) {
	treetest.NeedProgram(t, "strace")
	mine := treetest.Tree{"f": "mine", "d/stale": "stale", "t": "file"}
	for _, call := range []string{"mkdirat", "linkat", "unlinkat", "renameat", "renameat2"} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			for n := 1; ; n++ {
				p := newProcess(t)
				p.Write(under("dst", mine))
				p.Write(treetest.Tree{"src/f": "new", "src/t/x": "x"})
				p.wrapper = []string{"strace", "-fqq", "-o", os.DevNull, "-e", fmt.Sprintf("inject=%s:signal=KILL:when=%d", call, n)}
				err := p.command("src", "dst", "--jobs", "1").Run()
				p.wrapper = nil
				if len(treesync.ListTrash(p.Path("trash"))) > 0 {
					p.undo()
				}
				require.Subset(t, p.Read("dst"), mine, "killed at call %d", n)
				if err == nil {
					require.Greater(t, n, 1)
					return
				}
			}
		})
	}
}
