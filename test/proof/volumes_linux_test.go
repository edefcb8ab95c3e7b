package proof

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// mount mounts something in the sandbox until the test ends.
func (p *process) mount(at string, command ...string) {
	p.t.Helper()
	needRoot(p.t)
	treetest.NeedProgram(p.t, command[0])
	p.Write(treetest.Tree{at + "/": ""})
	// Otherwise FUSE 2 refuses, and the test would skip for a reason of its own making.
	require.Empty(p.t, p.Read(at), "a mount point must be empty")
	if output, err := exec.Command(command[0], append(command[1:], p.Path(at))...).CombinedOutput(); err != nil {
		treetest.Skip(p.t, "cannot mount here: "+string(output))
	}
	p.t.Cleanup(func() {
		// The server of a FUSE mount on top may still be ending, and keep this one busy.
		require.EventuallyWithT(p.t, func(t *assert.CollectT) {
			output, err := exec.Command("umount", p.Path(at)).CombinedOutput()
			assert.NoError(t, err, "%s", output)
		}, 30*time.Second, 10*time.Millisecond)
	})
}

// format makes a volume in a sparse file.
func (p *process) format(size string, mkfs ...string) (image string) {
	needRoot(p.t)
	image = p.Path("volume.img")
	p.tool("truncate", "-s", size, image)
	p.tool(mkfs[0], append(mkfs[1:], image)...)
	return image
}

func (p *process) loopDevice(image string) string {
	device := p.tool("losetup", "--find", "--show", image)
	p.t.Cleanup(func() { p.tool("losetup", "--detach", device) })
	return device
}

func (p *process) mountExFAT(at string, options ...string) {
	image := p.format("64M", "mkfs.exfat")
	treetest.NeedProgram(p.t, "mount.exfat-fuse")
	p.mount(at, slices.Concat([]string{"mount.exfat-fuse"}, options, []string{p.loopDevice(image)})...)
}

func (p *process) freeBytes(at string) int64 {
	var volume unix.Statfs_t
	p.tool("sync", "--file-system", p.Path(at))
	require.NoError(p.t, unix.Statfs(p.Path(at), &volume))
	return int64(volume.Bfree) * int64(volume.Bsize) //nolint:unconvert // Its width depends on the machine.
}

var withFraction = time.Unix(1_700_000_001, 789_000_123)

func TestExFAT(t *testing.T) {
	p := newProcess(t)
	p.mountExFAT("dst")
	p.Write(treetest.Tree{"src/readme": "text", "src/dir/f": "f", "src/run": "x", "src/nix": "n", "src/fresh": "AAAA"})
	p.Chmod("src/run", 0o700)
	p.Touch("src/readme", withFraction)
	p.Touch("src/nix", time.Unix(1, 0))
	p.sync(0)
	require.Equal(t, "up to date, 6 unchanged\n", p.sync(0), "a second run changes nothing")
	p.sync(0, "--check")

	p.Write(treetest.Tree{"src/fresh": "BBBB", "dst/dir/mine": "mine"})
	p.Rename("src/readme", "src/README")
	p.Rename("src/dir", "src/DIR")
	p.sync(0, "--preserve", "dir/mine")
	p.Require("dst", treetest.Tree{"README": "text", "DIR/f": "f", "DIR/mine": "mine", "run": "x", "nix": "n", "fresh": "BBBB"})

	p.Remove("src/run")
	p.Write(treetest.Tree{"src/RUN/f": "f"})
	p.sync(0)
	p.Require("dst", p.Read("src"))

	before := p.Read("dst")
	for _, twins := range []treetest.Tree{
		{"src/readme": "twin"}, {"src/dir/g": "twin"}, {"src/a": "1", "src/A": "2"}, {"src/new/a": "1", "src/new/A": "2"}, {"src/x/f": "1", "src/X/f": "2"},
	} {
		p.Write(twins)
		for range 2 {
			require.Contains(t, p.sync(1), "differs only in case")
		}
		require.Subset(t, p.Read("dst"), before, "nothing is overwritten")
		for path := range twins {
			p.Remove("src/" + strings.Split(path, "/")[1])
		}
	}

	p.Write(treetest.Tree{"src/link": link + "README"})
	require.Contains(t, p.sync(1), "--symlinks")
	p.sync(0, "--symlinks", "follow")
	require.Equal(t, "text", p.Read("dst")["link"])

	p.Write(treetest.Tree{"dst/.git/HEAD": "mine", "src/.GIT/x": "x"})
	p.sync(2, "--symlinks", "skip")
}

// This is the nearest that Linux gets to a Mac: its calls, on a volume that folds case.
func TestThePOSIXCallsOnExFAT(t *testing.T) {
	p := newProcess(t)
	p.mountExFAT("dst")
	spec := p.Spec()
	spec.Filesystem, spec.CacheDir = treetest.Through(disk.Portable()), p.Path("record")
	sync := func() {
		t.Helper()
		_, err := treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
		p.Require("dst", p.Read("src"))
		before := p.Fingerprint("dst")
		again, err := treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
		require.False(t, again.Changed())
		require.Equal(t, before, p.Fingerprint("dst"))
	}
	p.Write(treetest.Tree{"src/Docs/readme": "text", "src/Docs/Deep/f": "AAAA", "src/run": "x", "dst/stale/f": ""})
	p.Touch("src/Docs/readme", withFraction)
	sync()

	p.Rename("src/Docs", "src/docs")
	p.Rename("src/docs/readme", "src/docs/README")
	p.Remove("src/run")
	p.Write(treetest.Tree{"src/docs/Deep/f": "BBBB", "src/RUN/f": "f"})
	sync()

	before := p.Read("dst")
	p.Write(treetest.Tree{"src/docs/readme": "twin"})
	_, err := treesync.Sync(t.Context(), spec)
	require.ErrorContains(t, err, "differs only in case")
	require.Equal(t, before, p.Read("dst"))
}

func TestWholeSeconds(t *testing.T) {
	p := newProcess(t)
	p.mount("dst", "mount", "-o", "loop", p.format("16M", "mkfs.ext4", "-q", "-I", "128"))
	p.Write(treetest.Tree{"src/f": "AAAA"})
	p.Touch("src/f", withFraction)
	p.sync(0)
	before := p.Fingerprint("dst")
	require.Equal(t, "up to date, 1 unchanged, 1 preserved\n", p.sync(0), "that is lost+found")
	require.Equal(t, before, p.Fingerprint("dst"))

	p.Write(treetest.Tree{"src/f": "BBBB"})
	p.Touch("src/f", withFraction.Add(time.Millisecond))
	p.sync(0)
	p.Require("dst", treetest.Tree{"f": "BBBB", "lost+found/": ""})
}

func TestClones(t *testing.T) {
	for _, mkfs := range []string{"mkfs.btrfs", "mkfs.xfs"} {
		t.Run(mkfs, func(t *testing.T) {
			const size = 32 << 20
			p := newProcess(t)
			p.mount("volume", "mount", "-o", "loop", p.format("400M", mkfs, "-q"))
			p.Write(treetest.Tree{"volume/src/big": strings.Repeat("data", size/4), "src": link + "volume/src", "volume/dst/": "", "dst": link + "volume/dst"})
			free := p.freeBytes("volume")
			p.sync(0)
			p.tool("cmp", p.Path("src/big"), p.Path("dst/big"))
			require.Less(t, free-p.freeBytes("volume"), int64(size/4), "the copy shares the file's blocks")
		})
	}
}

func TestAFullDisk(t *testing.T) {
	p := newProcess(t)
	p.mount("dst", "mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs")
	old := treetest.Tree{"f": "old", "stale": strings.Repeat("s", 700<<10)}
	p.Write(under("dst", old))
	p.Write(treetest.Tree{"src/f": strings.Repeat("n", 700<<10)})
	require.Contains(t, p.sync(1), "--delete-first")
	p.Require("dst", old)
	p.sync(0, "--delete-first")
	p.Require("dst", p.Read("src"))
}

func TestMountPointsAreLeftWhole(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "elsewhere/mine": "mine", "dst/old/stale": "s"})
	p.mount("dst/old/volume", "mount", "-t", "tmpfs", "tmpfs")
	p.mount("dst/bound", "mount", "--bind", p.Path("elsewhere"))
	p.Write(treetest.Tree{"dst/old/volume/mine": "mine"})
	require.Equal(t, 2, strings.Count(p.sync(0), "mount point"))
	p.Require("dst", treetest.Tree{"f": "f", "old/volume/mine": "mine", "bound/mine": "mine"})
}

func TestASourceBoundFromInsideTheDestination(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"dst/deep/input/f": "f"})
	p.mount("src", "mount", "--bind", p.Path("dst/deep/input"))
	require.Contains(t, p.sync(2), "lies inside")
}

func TestADirectoryThatIsMountedInBothTrees(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "src/data/x.log": "x"})
	p.mount("dst/data", "mount", "--bind", p.Path("src/data"))
	require.Contains(t, p.sync(2, "--exclude", "**/*.log"), "one directory")
	p.sync(0, "--exclude", "data")
	p.Require("src/data", treetest.Tree{"x.log": "x"})
}

func TestBackupsAcrossVolumes(t *testing.T) {
	p := newProcess(t)
	p.mount("backups", "mount", "-t", "tmpfs", "tmpfs")
	old := treetest.Tree{"f": "old", "d/stale": "s", "d/l": link + "stale"}
	p.Write(under("dst", old))
	p.Write(treetest.Tree{"src/f": "new!"})
	_, folder, _ := strings.Cut(strings.TrimSpace(p.sync(0, "--backup-dir", "backups")), "backup in ")
	p.Require(folder, old)

	require.NoError(t, syscall.Mkfifo(p.Path("dst/fifo"), 0o644))
	require.Contains(t, p.sync(1, "--backup-dir", "backups"), "could not be backed up")
	p.Require("dst", treetest.Tree{"f": "new!", "fifo": treetest.Special})
}

// TestMissingSystemCalls has strace turn down each call that has a fallback.
func TestMissingSystemCalls(t *testing.T) {
	treetest.NeedProgram(t, "strace")
	for _, refusal := range []string{
		"ioctl:error=EOPNOTSUPP", "copy_file_range:error=ENOSYS", "copy_file_range:error=EXDEV:when=2+", "flock:error=ENOLCK",
		"renameat2:error=EINVAL", "statx:error=ENOSYS", "statx:error=EPERM",
		"statx:error=EINVAL", "renameat2:error=EEXIST", // These are answers of gVisor's.
	} {
		t.Run(refusal, func(t *testing.T) {
			call, _, _ := strings.Cut(refusal, ":")
			if call == "renameat2" && runtime.GOARCH != "amd64" {
				t.Skip("here it may be the only call that renames")
			}
			t.Parallel()
			p := newProcess(t)
			p.Write(treetest.Tree{"src/big": strings.Repeat("0123456789", 4<<20), "src/d/f": "f", "src/l": link + "d", "dst/stale": "s"})
			p.wrapper = []string{"strace", "-f", "-o", p.Path("trace"), "-e", "trace=" + call, "-e", "inject=" + refusal}
			p.sync(0)
			p.tool("diff", "-r", p.Path("src"), p.Path("dst"))
			trace, err := os.ReadFile(p.Path("trace"))
			require.NoError(t, err)
			require.Contains(t, string(trace), "INJECTED")
		})
	}
}

// gVisor refuses this flag in every call, so the fallback must do without it.
func TestOnlyStatxIsToldNotToAutomount(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/f": "f"})
	treetest.NeedProgram(t, "strace")
	p.wrapper = []string{"strace", "-fqq", "-e", "trace=%%stat", "-e", "inject=statx:error=EINVAL"}
	trace := p.sync(0)
	require.Regexp(t, `fstatat\w*\(\d+, "d"`, trace)
	require.NotRegexp(t, `fstatat.*AT_NO_AUTOMOUNT`, trace)
}

func TestACopyOnExFATHasItsDate(t *testing.T) {
	p := newProcess(t)
	p.mountExFAT("dst")
	p.Write(treetest.Tree{"src/f": "f"})
	p.Touch("src/f", withFraction)
	p.sync(0)
	require.WithinDuration(t, withFraction, p.Info("dst/f").Modified, 2*time.Second)
}

func TestAVolumeWhoseListingsHaveNoTypes(t *testing.T) {
	p := newProcess(t)
	p.mount("volume", "mount", "-o", "loop", p.format("16M", "mkfs.ext4", "-q", "-O", "^filetype"))
	files := treetest.Tree{"f": "f", "d/g": "g", "l": link + "d"}
	p.Write(under("volume/src", files))
	for _, on := range []fsys.Writable{disk.New(), disk.Portable()} {
		spec := p.Spec()
		spec.From[0].Path, spec.Filesystem = "volume/src", treetest.Through(on)
		_, err := treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
		p.Require("dst", files)
	}
}

func TestADirectoryThatOverlayfsRenumbers(t *testing.T) {
	p := newProcess(t)
	p.mount("lower", "mount", "-t", "tmpfs", "tmpfs")
	p.mount("top", "mount", "-t", "tmpfs", "tmpfs")
	p.Write(treetest.Tree{"src/d/new": "new", "lower/dst/d/stale": "stale", "top/upper/": "", "top/work/": "", "top/lower/d/": "", "top/upper2/": "", "top/work2/": ""})
	overlay := func(at, lower, upper, work string) {
		options := "xino=off,lowerdir=" + p.Path(lower) + ",upperdir=" + p.Path(upper) + ",workdir=" + p.Path(work)
		p.mount(at, "mount", "-t", "overlay", "-o", options, "overlay")
	}
	overlay("merged", "lower", "top/upper", "top/work")
	spec := p.Spec()
	spec.Into = "merged/dst"
	plan, err := treesync.Prepare(t.Context(), spec)
	require.NoError(t, err)
	before := p.Info("merged/dst/d").ID
	p.tool("mount", "-i", "-o", "remount", p.Path("merged"))
	require.NotEqual(t, before, p.Info("merged/dst/d").ID, "the remount renumbers it")
	_, err = plan.Apply(t.Context())
	require.NoError(t, err)
	p.Require("merged/dst", p.Read("src"))

	overlay("steady", "top/lower", "top/upper2", "top/work2")
	for _, dir := range []string{"steady", "steady/d"} {
		at, err := fsys.Locate(disk.New(), p.Path(dir))
		require.NoError(t, err)
		require.True(t, at.Volume.IDs.Unique(), "layers on one volume keep their numbers")
	}
}

func TestALockedEntryWhoseModeMustChangeIsAFailure(t *testing.T) {
	for _, path := range []string{"f", "d"} {
		p := newProcess(t)
		p.mount("volume", "mount", "-o", "loop", p.format("16M", "mkfs.ext4", "-q"))
		p.Write(treetest.Tree{"src/f": "f", "src/d/": "", "volume/dst/": "", "dst": link + "volume/dst"})
		p.sync(0)
		p.Chmod("src/"+path, 0o700)
		p.tool("chattr", "+i", p.Path("volume/dst/"+path))
		for range 2 {
			require.Contains(t, p.sync(1), "not permitted")
		}
	}
}

func TestOnlyAMountPointMayBeBusy(t *testing.T) {
	treetest.NeedProgram(t, "strace")
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "dst/bound": "", "mine": "mine"})
	p.tool("mount", "--bind", p.Path("mine"), p.Path("dst/bound"))
	t.Cleanup(func() { p.tool("umount", p.Path("dst/bound")) })
	require.Contains(t, p.sync(0, "--no-trash"), "mount point")

	p.Write(treetest.Tree{"dst/open": "as SMB answers for it"})
	p.wrapper = []string{"strace", "-f", "-o", p.Path("trace"), "-e", "trace=unlinkat", "-e", "inject=unlinkat:error=EBUSY"}
	require.Contains(t, p.sync(1, "--no-trash"), "dst/open: device or resource busy")
}

func TestLostAndFoundBelongsToItsVolume(t *testing.T) {
	p := newProcess(t)
	p.mount("volume", "mount", "-o", "loop", p.format("16M", "mkfs.ext4", "-q"))
	p.Write(treetest.Tree{"src/d/lost+found/f": "a folder like any other", "volume/d/e/lost+found/": ""})
	p.dropRoot()
	p.tool("chown", "0", p.Path("volume/lost+found"))
	p.syncPaths(0, "src", "volume")
	p.Require("volume", treetest.Tree{"lost+found/": "", "d/lost+found/f": "a folder like any other"})
	p.syncPaths(0, "volume", "dst")
	p.Require("dst", p.Read("src"))

	p.user = nil
	p.syncPaths(0, "volume", "all", "--default-excludes", "none")
	require.Contains(t, p.Read("all"), "lost+found/")
	p.syncPaths(0, "src", "volume", "--default-excludes", "none")
	p.Require("volume", p.Read("src"))
}

func TestFUSEOnABlockDeviceMayStoreModes(t *testing.T) {
	p := newProcess(t)
	p.mount("volume", "ntfs-3g", "-o", "permissions", p.loopDevice(p.format("16M", "mkntfs", "-qFQ")))
	p.Write(treetest.Tree{"src/key": "key"})
	p.syncPaths(0, "src", "volume/dst")
	p.Chmod("src/key", 0o600)
	p.syncPaths(0, "src", "volume/dst")
	p.RequireMode("volume/dst/key", 0o600)
}

func TestExFATUnderAUmaskSettles(t *testing.T) {
	p := newProcess(t)
	p.mountExFAT("dst", "-o", "umask=022")
	p.Write(treetest.Tree{"src/d/key": "key"})
	p.Chmod("src/d", 0o700)
	p.Chmod("src/d/key", 0o600)
	p.sync(0)
	require.Equal(t, "up to date, 2 unchanged\n", p.sync(0, "--check"))
}
