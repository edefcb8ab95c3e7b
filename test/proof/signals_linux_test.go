package proof

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/test/treetest"
)

// TestSignalsInTheMiddleOfACopy has strace slow the copy down, so that it can be caught.
func TestSignalsInTheMiddleOfACopy(t *testing.T) {
	treetest.NeedProgram(t, "strace")
	for signal, wantCode := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			p := newProcess(t)
			p.Write(treetest.Tree{"src/big": strings.Repeat("01234567", 8<<20), "dst/big": "old", "dst/stale": "s"})
			p.wrapper = []string{
				"strace", "--daemonize", "-f", "-o", os.DevNull, "-e", "trace=ioctl,copy_file_range",
				"-e", "inject=ioctl:error=EOPNOTSUPP", "-e", "inject=copy_file_range:delay_exit=1s",
			}
			command := p.command("src", "dst")
			require.NoError(t, command.Start())
			t.Cleanup(func() { _ = command.Process.Kill() })
			require.Eventually(t, func() bool { return holdsTemp(p.Path("dst")) }, time.Minute, time.Millisecond)

			require.NoError(t, command.Process.Signal(signal))
			require.Error(t, command.Wait())
			require.Equal(t, wantCode, command.ProcessState.ExitCode())
			require.Equal(t, signal == syscall.SIGKILL, holdsTemp(p.Path("dst")), "only a kill leaves litter")
			require.Subset(t, p.Read("dst"), treetest.Tree{"big": "old", "stale": "s"})

			p.wrapper = nil
			p.sync(0)
			p.tool("diff", "-r", p.Path("src"), p.Path("dst"))
		})
	}
}

func holdsTemp(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), fsys.TempPrefix) })
}
