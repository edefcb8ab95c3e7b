package proof

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// syncPaths is sync for other paths than src and dst.
func (p *process) syncPaths(wantCode int, args ...string) string {
	p.t.Helper()
	command := p.command(args...)
	output, _ := command.CombinedOutput()
	require.Equal(p.t, wantCode, command.ProcessState.ExitCode(), "%s", output)
	return string(output)
}

func TestASourceSeenThroughAnotherViewIsRefused(t *testing.T) {
	p := newProcess(t)
	project := treetest.Tree{"src/main.c": "code", "src/main.o": "object"}
	p.Write(under("proj", project))
	p.mount("view", "bindfs", p.Path("proj"))
	for _, args := range [][]string{
		{"view/src", "proj"},
		{"proj/src", "view"},
		{"view/src", "proj", "--dry-run"},
		{"view/src", "proj/src", "--exclude", "*.o"},
		{"view/src/main.c", "proj", "--max-delete", "9"},
	} {
		require.Contains(t, p.syncPaths(2, args...), "lies inside it", args)
		p.Require("proj", project)
	}
}

func TestAMountBelowTheTopOfEitherTreeHidesNoOverlap(t *testing.T) {
	for name, tool := range map[string][]string{"bindfs": {"bindfs"}, "bind": {"mount", "--bind"}} {
		for point, shown := range map[string]string{"dst/m": "src/p", "src/m": "dst/keep"} {
			t.Run(name+" at "+point, func(t *testing.T) {
				p := newProcess(t)
				p.Write(treetest.Tree{"src/m/": "", "src/p/precious": "p", "dst/keep/precious": "k"})
				p.mount(point, append(tool, p.Path(shown))...)
				before := p.Read(".")
				require.Contains(t, p.sync(2), "are one directory")
				require.Subset(t, p.Read("."), before)
			})
		}
	}
}

func TestAMountOfSomethingElseIsSynced(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/in/": "", "src/out/a": "a", "src/out/b": "b", "other/c": "c", "dst/in/stale": ""})
	p.tool("cp", "-a", p.Path("src/out"), p.Path("copy"))
	p.mount("src/in", "bindfs", p.Path("other"))
	p.mount("dst/out", "bindfs", p.Path("copy"))
	p.sync(0, "--exclude", "out/b")
	p.Require("dst", treetest.Tree{"in/c": "c", "out/a": "a"})
	p.Require("src/out", treetest.Tree{"a": "a", "b": "b"})
}

func TestALinkToAFileOfTheDestinationIsRefusedThroughAView(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"dst/data/a": "a", "src/link": treetest.LinkTo + "../view/data/a"})
	p.mount("view", "bindfs", p.Path("dst"))
	require.Contains(t, p.sync(2, "--symlinks", "follow"), "leads into the destination")
	p.Require("dst", treetest.Tree{"data/a": "a"})
}

func TestAnEditBehindAViewIsSeenAtOnce(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"back/a": "old"})
	p.Age("back")
	p.mount("src", "bindfs", "-o", "attr_timeout=600,entry_timeout=600", p.Path("back"))
	p.sync(0)
	p.sync(0)
	p.Write(treetest.Tree{"back/a": "new"})
	p.sync(0)
	p.Require("dst", treetest.Tree{"a": "new"})
}

func TestWhatAMountMadeOfAModeSaysNothingOfTheDiskBelowIt(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/f": "f", "back/d/": ""})
	p.Chmod("src/d", 0o700)
	t.Run("mounted", func(t *testing.T) {
		mounted := *p
		mounted.t = t
		mounted.mount("dst", "bindfs", "--chmod-ignore", p.Path("back"))
		mounted.sync(0)
	})
	p.Write(treetest.Tree{"dst/d/": ""})
	p.sync(0, "--allow", "unmounted")
	require.Equal(t, os.FileMode(0o700), p.Info("dst/d").Perm)
}

func TestAPipeIsNotTakenForAMissingFile(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/a": "a"})
	for _, args := range [][]string{{"/dev/stdin", "dst", "--unpack"}, {"src", "dst", "--ignore-file", "/dev/stdin"}} {
		command := p.command(args...)
		command.Stdin = strings.NewReader("a\n")
		output, _ := command.CombinedOutput()
		require.Equal(t, 2, command.ProcessState.ExitCode())
		require.Contains(t, string(output), "it is a pipe")
	}
}

func TestACopyBehindAViewIsNoAlias(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"back/src/a": "a", "back/src/b": "b"})
	p.tool("cp", "-a", p.Path("back/src"), p.Path("back/dst"))
	p.mount("view", "bindfs", p.Path("back"))
	p.syncPaths(0, "view/src", "view/dst", "--exclude", "b")
	p.Require("back", treetest.Tree{"src/a": "a", "src/b": "b", "dst/a": "a"})
}

func TestADestinationInItsSourceIsSkippedThroughAView(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"proj/f": "f"})
	p.mount("view", "bindfs", p.Path("proj"))
	p.syncPaths(0, "proj", "view/out")
	p.syncPaths(0, "proj", "view/out")
	p.Require("proj/out", treetest.Tree{"f": "f"})
}

func TestInodeNumbersThatRepeat(t *testing.T) {
	p := newProcess(t)
	p.mount("volume", "mount", "-o", "loop", p.format("200M", "mkfs.btrfs", "-q"))
	p.Write(treetest.Tree{"volume/data/notes": "notes"})
	for _, subvolume := range []string{"volume/data/photos", "volume/copy"} {
		p.tool("btrfs", "-q", "subvolume", "create", p.Path(subvolume))
	}
	p.Write(treetest.Tree{"volume/data/photos/p": "photo"})
	p.mount("view", "bindfs", p.Path("volume"))
	for range 2 {
		p.syncPaths(0, "view/data", "view/copy")
		p.Require("volume/copy", p.Read("volume/data"))
	}
}

func TestInodeNumbersThatChangeInMidRun(t *testing.T) {
	p := newProcess(t)
	p.mountExFAT("volume")
	p.Write(treetest.Tree{"src/d/new": "new", "volume/dst/d/stale": "stale"})
	spec := p.Spec()
	spec.Into = "volume/dst"
	plan, err := treesync.Prepare(t.Context(), spec)
	require.NoError(t, err)
	before := p.Info("volume/dst/d").ID
	p.tool("mount", "-i", "-o", "remount", p.Path("volume"))
	require.NotEqual(t, before, p.Info("volume/dst/d").ID, "the remount renumbers it")
	_, err = plan.Apply(t.Context())
	require.NoError(t, err)
	p.Require("volume/dst", p.Read("src"))
}

func TestAVolumeThatIgnoresModesAndOwnersSettles(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/f": "f", "src/ro/g": "g", "back/": ""})
	p.Chmod("src/ro", 0o555)
	p.dropRoot()
	p.mount("share", "bindfs", "--chmod-ignore", "--perms=0777", "--force-user=root", p.Path("back"))
	p.Age("src")
	for _, flags := range [][]string{{"share/timed"}, {"share/untimed", "--no-times"}} {
		args := append([]string{"src"}, flags...)
		require.Contains(t, p.syncPaths(0, append(args, "--exec", "echo ran")...), "ran\n")
		require.Equal(t, "up to date, 4 unchanged\n", p.syncPaths(0, append(args, "--check")...))
		require.Equal(t, "up to date, 4 unchanged\n", p.syncPaths(0, append(args, "--exec", "echo ran")...))
	}
}

func TestAnRcloneMount(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"back/": ""})
	for i := range 30 {
		p.Write(treetest.Tree{fmt.Sprintf("src/d%d/e/f", i): "f"})
	}
	p.mount("dst", "rclone", "mount", "--daemon", "--config", p.Path("rclone.conf"), "--cache-dir", p.Path("rclone"), p.Path("back"))
	p.sync(0)
	p.sync(0, "--check")
	p.Require("dst", p.Read("src"))
}

func TestFilesThatMisreportTheirSize(t *testing.T) {
	for _, path := range []string{"/proc/version", "/sys/kernel/mm/transparent_hugepage/enabled"} {
		want, err := os.ReadFile(path)
		if err != nil {
			continue // Not every kernel has the second.
		}
		p := newProcess(t)
		p.syncPaths(0, path, "dst", "--no-times")
		require.NoError(t, exec.Command("cmp", path, p.Path("dst/"+filepath.Base(path))).Run(), "%s holds %q", path, want)
		p.syncPaths(0, path, "dst", "--no-times", "--check")
	}
}

func TestAFileUnderALeaseIsWaitedFor(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "leased"})
	breaking := make(chan os.Signal, 1)
	signal.Notify(breaking, syscall.SIGIO)
	defer signal.Stop(breaking)
	holder, err := os.OpenFile(p.Path("src/f"), os.O_RDWR, 0)
	require.NoError(t, err)
	_, err = unix.FcntlInt(holder.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	require.NoError(t, err)
	command := p.command("src", "dst")
	require.NoError(t, command.Start())
	select {
	case <-breaking:
	case <-time.After(time.Minute):
		t.Error("the lease was never asked for")
	}
	require.NoError(t, holder.Close())
	require.NoError(t, command.Wait())
	p.Require("dst", treetest.Tree{"f": "leased"})
}

func TestAnOutputBehindAViewIsNeitherSweptNorCopied(t *testing.T) {
	for name, tool := range map[string][]string{"bindfs": {"bindfs"}, "bind": {"mount", "--bind"}} {
		for _, tree := range []string{"src", "dst"} {
			t.Run(name+" in "+tree, func(t *testing.T) {
				p := newProcess(t)
				p.Write(treetest.Tree{"src/f": "f", "dst/stale": "s", tree + "/a/old/earlier/x": "saved", tree + "/b/records/x": "cached"})
				p.mount("backups", append(tool, p.Path(tree+"/a/old"))...)
				p.mount("cache", append(tool, p.Path(tree+"/b/records"))...)
				for range 2 {
					p.sync(0, "--backup-dir", "backups")
				}
				require.Equal(t, "saved", p.Read("backups")["earlier/x"])
				require.Equal(t, "cached", p.Read("cache")["x"])
				require.NotContains(t, p.Read("dst"), "stale")
				if tree == "src" {
					p.Require("dst", treetest.Tree{"f": "f", "a/": "", "b/": ""})
				}
			})
		}
	}
}

func TestABackupInADestinationBehindAViewIsNotSwept(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/a/f": "f", "back/a/old/earlier/x": "saved", "back/stale": "s"})
	p.mount("dst", "rclone", "mount", "--daemon", "--config", p.Path("rclone.conf"), "--cache-dir", p.Path("rclone"), p.Path("back"))
	p.sync(0, "--backup-dir", "back/a/old")
	require.Equal(t, "saved", p.Read("back")["a/old/earlier/x"])
	require.NotContains(t, p.Read("back"), "stale")
}

func TestALayerOfAMountedOverlayIsNotSwept(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"site/index": "i", "dst/theme/style": "s"})
	p.mount("src", "mount", "-t", "overlay", "-o", "lowerdir="+p.Path("site")+":"+p.Path("dst/theme"), "overlay")
	require.Contains(t, p.sync(2), "lies inside it")
	p.Require("dst", treetest.Tree{"theme/style": "s"})
}

func TestASourceInTheDestinationIsSafeThroughAView(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"above/dots/rc": "rc"})
	p.mount("view", "bindfs", p.Path("above"))
	p.syncPaths(0, "view/dots", "above", "--no-delete")
	p.Write(treetest.Tree{"above/dots/dots/rc": "another"})
	p.syncPaths(2, "view/dots", "above", "--no-delete", "--force")
	p.Require("above", treetest.Tree{"rc": "rc", "dots/rc": "rc", "dots/dots/rc": "another"})
}
