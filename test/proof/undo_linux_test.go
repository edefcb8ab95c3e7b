package proof

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// tryUndo checks the exit code of "treesync undo dst", and returns all that it printed.
func (p *process) tryUndo(wantCode int, flags ...string) string {
	p.t.Helper()
	command := p.command(append([]string{"dst"}, flags...)...)
	command.Args[len(command.Args)-2-len(flags)] = "undo"
	output, _ := command.CombinedOutput()
	require.Equal(p.t, wantCode, command.ProcessState.ExitCode(), "%s", output)
	return string(output)
}

func TestAnUndoThatLacksOwnCopiesRemovesNothing(t *testing.T) {
	p := newProcess(t)
	p.mount("dst", "mount", "-t", "tmpfs", "tmpfs")
	p.Write(treetest.Tree{"src/page": "1", "src/1.js": "1"})
	p.sync(0)
	first := treesync.ListTrash(p.Path("trash"))[0].ID
	p.Remove("src/1.js")
	p.Write(treetest.Tree{"src/page": "22", "src/2.js": "2", "dst/notes": "mine"})
	p.sync(0)
	for range 2 {
		treetest.RequireMentions(t, p.tryUndo(1), "dst/1.js: it was not kept: the trash is on another volume", "--run "+first)
		require.Len(t, treesync.ListTrash(p.Path("trash")), 3, "two syncs, and the undo that brought something back")
		p.Require("dst", treetest.Tree{"page": "22", "2.js": "2", "notes": "mine"})
	}
}

func TestAnUndoGoesOnAfterAFullDisk(t *testing.T) {
	p := newProcess(t)
	p.mount("dst", "mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs")
	mine := treetest.Tree{"a": strings.Repeat("a", 300<<10), "b": strings.Repeat("b", 300<<10)}
	p.Write(under("dst", mine))
	p.Write(treetest.Tree{"src/f": "f"})
	p.sync(0)
	p.Write(treetest.Tree{"dst/filler": strings.Repeat("x", 600<<10)})
	p.tryUndo(1)
	p.Remove("dst/filler")
	p.tryUndo(0)
	p.Require("dst", mine)
}

func TestAnUndoLeavesWhatItHasNoRoomToSave(t *testing.T) {
	p := newProcess(t)
	p.mount("dst", "mount", "-t", "tmpfs", "-o", "size=1200m", "tmpfs")
	p.Write(treetest.Tree{"src/film": "small", "dst/film": "mine", "dst/notes": "notes"})
	p.sync(0)
	p.tool("fallocate", "-l", "1100M", p.Path("dst/film"))
	require.Contains(t, p.tryUndo(1), "dst/film: the trash has no room to save it; --no-trash")
	require.FileExists(t, p.Path("dst/notes"))
	p.tryUndo(0, "--no-trash")
	p.Require("dst", treetest.Tree{"film": "mine", "notes": "notes"})
}

func TestOwnCopiesInTheTrashNeverFillTheDisk(t *testing.T) {
	p := newProcess(t)
	p.mount("disk", "mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs")
	require.NoError(t, os.Symlink("disk", p.Path("trash")))
	p.Write(treetest.Tree{"src/old": strings.Repeat("o", 300<<10), "src/f": "f"})
	p.syncPaths(0, "src", "disk/dst")
	p.Remove("src/old")
	p.syncPaths(0, "src", "disk/dst")
	require.Equal(t, "300", p.tool("sh", "-c", `du -k "$0"/into-*/*/files/old | cut -f1`, p.Path("disk")))
	p.Write(treetest.Tree{"src/new": strings.Repeat("n", 3900<<10)})
	p.syncPaths(0, "src", "disk/dst")
}

func TestAnUndoGivesDirectoriesTheirWholeAccessBack(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "dst/hr/pay": "pay", "dst/drop/x": "x", "dst/team/y": "y"})
	p.tool("sh", "-ec", `cd "$0"; chgrp 65534 hr team; chmod 700 hr; setfacl -m u:1234:rwx hr; chmod 1777 drop; chmod 2770 team`, p.Path("dst"))
	access := func() string { return p.tool("sh", "-c", `cd "$0"; getfacl -n hr drop team`, p.Path("dst")) }
	before := access()
	p.sync(0)
	p.tryUndo(0)
	require.Equal(t, before, access())

	p.sync(0, "--backup-dir", "backups")
	require.Equal(t, before, p.tool("sh", "-c", `cd "$0"/*; getfacl -n hr drop team`, p.Path("backups")))
}

func TestAnUndoWidensNoModeThatHasChangedSince(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/replaced": "1", "src/d/retouched": "1"})
	p.sync(0)
	p.Write(treetest.Tree{"src/d/replaced": "22"})
	p.Chmod("src/d/retouched", 0o640)
	p.Chmod("src/d", 0o750)
	p.sync(0)
	p.tool("chmod", "-R", "go=", p.Path("dst/d"))
	p.tryUndo(0)
	p.Require("dst", treetest.Tree{"d/replaced": "1", "d/retouched": "1"})
	p.RequireMode("dst/d", 0o700)
	p.RequireMode("dst/d/replaced", 0o600)
	p.RequireMode("dst/d/retouched", 0o600)
}

func TestVolumesThatAreGoneStopARun(t *testing.T) {
	needRoot(t)
	for _, mountPoint := range []string{"src", "src/disk", "dst", "dst/disk"} {
		t.Run(mountPoint, func(t *testing.T) {
			p := newProcess(t)
			p.Write(treetest.Tree{"src/beneath": "b", "src/disk/": "", "dst/disk/": ""})
			p.tool("mount", "-t", "tmpfs", "tmpfs", p.Path(mountPoint))
			unmount := func() { p.tool("sh", "-c", `! mountpoint -q "$0" || umount "$0"`, p.Path(mountPoint)) }
			defer unmount()
			p.Write(treetest.Tree{"src/disk/photo": "photo", "src/f": "f"})
			p.sync(0)
			unmount()
			before := p.Read("dst")
			require.Contains(t, p.sync(2), "--allow unmounted")
			if strings.HasPrefix(mountPoint, "dst") {
				require.Contains(t, p.tryUndo(2), "nothing is mounted there now")
			}
			p.Require("dst", before)
			p.sync(0, "--allow", "unmounted")
			p.Write(treetest.Tree{"src/disk/later": "later"})
			p.sync(0)
			p.Remove("src/disk/later")
			p.sync(0)
		})
	}
}

func TestAnImageKeepsNothingInTheDefaultTrash(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "lower/": "", "upper/": "", "work/": ""})
	p.mount("root", "mount", "-t", "overlay", "overlay", "-o", "lowerdir="+p.Path("lower")+",upperdir="+p.Path("upper")+",workdir="+p.Path("work"))
	p.Write(treetest.Tree{"root/app/.npmrc": "token", "root/home/": ""})
	command := p.command("src", "root/app")
	command.Env = append(command.Env, "HOME="+p.Path("root/home"), "TREESYNC_TRASH=", "XDG_STATE_HOME=")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	p.Require("root", treetest.Tree{"app/f": "f", "home/": ""})
}

func TestAUserWithNoHomeOfTheirOwnUsesTheTemporaryDirectory(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "dst/mine": "mine", "tmp/": ""})
	p.dropRoot()
	const stranger = 54321 // The user database lacks them.
	p.tool("chown", "-R", "54321", p.Root)
	p.user.Uid = stranger
	p.Write(treetest.Tree{"home/": ""})
	p.Chmod("home", 0o777)
	p.wrapper = []string{"env", "TREESYNC_CACHE=", "TREESYNC_TRASH=", "XDG_CACHE_HOME=", "XDG_STATE_HOME=", "TMPDIR=" + p.Path("tmp")}
	p.sync(0)
	p.tryUndo(0)
	p.Require("dst", treetest.Tree{"mine": "mine"})
	require.Empty(t, p.Read("home"))
	require.DirExists(t, p.Path("tmp/treesync-cache-54321"))
}

func TestACacheInsideANewDestinationLeavesItPrivate(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f"})
	p.Chmod("src", 0o700)
	p.wrapper = []string{"env", "TREESYNC_CACHE=" + p.Path("dst/.cache")}
	p.sync(0, "--exec", "true")
	p.RequireMode("dst", 0o700)
}

func TestSwappedArgumentsThatChangeNothingRecordNothing(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/a": "a", "src/key": "key"})
	p.sync(0)
	p.syncPaths(0, "dst", "src")
	p.sync(0, "--exclude", "key")
	require.Contains(t, p.syncPaths(2, "dst", "src", "--max-delete", "5"), "--allow reverse")
	require.Contains(t, p.syncPaths(0, "dst", "src", "--allow", "reverse"), "1 file went to the trash")
}

func TestAVolumeIsNotForgottenWhileItsCopiesAreKept(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "src/disk/": ""})
	p.tool("mount", "-t", "tmpfs", "tmpfs", p.Path("src/disk"))
	p.Write(treetest.Tree{"src/disk/photo": "photo"})
	p.sync(0)
	p.tool("umount", p.Path("src/disk"))
	p.sync(0, "--exclude", "disk", "--preserve", "disk")
	require.Contains(t, p.sync(2), "--allow unmounted")
}

func TestAllOrNothingPutsAReadOnlyTreeInAFilesPlace(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/c/sub/a": "a", "dst/c": "a file"})
	p.Chmod("src/c/sub", 0o555)
	p.sync(0, "--all-or-nothing")
	p.Require("dst", treetest.Tree{"c/sub/a": "a"})
}

func TestASyncThatFailedInPartStillHasADirection(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/a": "a", "src/unreadable": "u"})
	p.Chmod("src/unreadable", 0o200)
	p.dropRoot()
	p.sync(1)
	require.Contains(t, p.syncPaths(2, "dst", "src"), "--allow reverse")
}
