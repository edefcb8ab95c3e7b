package proof

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// These tests need what only the virtual machine of "make test-vm" has.

func needGuest(t *testing.T) {
	t.Helper()
	if os.Getenv("TREESYNC_TEST_GUEST") == "" {
		t.Skip(`"make test-vm" runs this`)
	}
}

// withSharedFolder mounts one empty folder of the host twice over 9p, at "one" and "two".
func withSharedFolder(t *testing.T) *process {
	needGuest(t)
	p := newProcess(t)
	for _, tag := range []string{"one", "two"} {
		p.mount(tag, "mount", "-t", "9p", "-o", "trans=virtio,version=9p2000.L,msize=262144", tag)
	}
	t.Cleanup(func() { p.Remove("one/proj") })
	return p
}

func TestGuestRefusesASourceThatIsSharedTwice(t *testing.T) {
	p := withSharedFolder(t)
	project := treetest.Tree{"src/main.c": "code", "src/main.o": "object"}
	p.Write(under("one/proj", project))
	for _, args := range [][]string{
		{"one/proj/src", "two/proj"},
		{"one/proj/src", "two/proj", "--dry-run"},
		{"one/proj/src", "two/proj/src", "--exclude", "*.o"},
	} {
		require.Contains(t, p.syncPaths(2, append(args, "--force")...), "lies inside it", args)
		p.Require("one/proj", project)
	}
	p.syncPaths(0, "one/proj/src", "two/proj/copy")
	p.Require("one/proj/copy", p.Read("one/proj/src"))
}

func TestGuestFlushesEachFileOfASharedFolder(t *testing.T) {
	const files = 40
	p := withSharedFolder(t)
	for i := range files {
		p.Write(treetest.Tree{fmt.Sprint("src/f", i): "new"})
	}
	p.wrapper = []string{"strace", "-fqqy", "-e", "trace=fsync,syncfs"}
	trace := p.syncPaths(0, "src", "one/proj", "--fsync")
	require.NotContains(t, trace, "syncfs(")
	require.GreaterOrEqual(t, strings.Count(trace, "fsync("), files)
	p.Require("two/proj", p.Read("src"))
}

func TestGuestRunsRecordedCasesOnFAT(t *testing.T) {
	needGuest(t)
	for _, format := range []string{"vfat", "exfat"} {
		t.Run(format, func(t *testing.T) {
			p := newProcess(t)
			p.mount("stick", "mount", "-t", format, "-o", "loop,iocharset=utf8", p.format("64M", "mkfs."+format))
			ran := 0
			for i, c := range loadCases(t) {
				if i%5 == 0 && c.fitsFAT() {
					ran++
					t.Run(c.Name, func(t *testing.T) { c.runOnto(t, p.Path("stick/"+c.Name)) })
				}
			}
			require.Greater(t, ran, 50)
		})
	}
}

// fitsFAT reports whether a case succeeds, with a destination that FAT can hold.
func (c recordedCase) fitsFAT() bool {
	_, hasPlainDest := c.Tree.contents().WithParents()["dest/"]
	for path := range c.Want.Dest {
		if strings.ContainsFunc(path, func(c rune) bool { return c < ' ' || c > '~' || strings.ContainsRune(`<>:"\|?*`, c) }) {
			return false
		}
	}
	return c.Want.OK && hasPlainDest && strings.Contains(string(c.Task), `"into": "dest"`) && !c.Tree.hasLinks()
}

// runOnto runs a case with its destination moved to another volume, where only the contents can be checked.
func (c recordedCase) runOnto(t *testing.T, dest string) {
	box := treetest.New(t, treetest.Native)
	spec, err := c.loadSpec(t)
	require.NoError(t, err)
	c.build(t, box, "dest")
	require.NoError(t, os.CopyFS(dest, os.DirFS(box.Path("dest"))))
	box.Remove("dest")
	require.NoError(t, os.Symlink(dest, box.Path("dest")))
	spec.Dir, spec.Protect, spec.Force, spec.CacheDir = box.Root, nil, true, t.TempDir()

	_, err = treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	box.Require("dest/.", c.Want.Dest.contents())
	again, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	require.False(t, again.Changed())
}

func TestGuestTellsTwoSticksApart(t *testing.T) {
	needGuest(t)
	requireOwnIdentities(t, "16M", "mkfs.vfat")
}
