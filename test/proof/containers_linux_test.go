package proof

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// These tests meet what containers, sandboxes and removable drives do otherwise.

// mountOverlay mounts an overlay whose layers lie in a directory.
func (p *process) mountOverlay(at, layers string) {
	p.Write(under(layers, treetest.Tree{"lower/": "", "upper/": "", "work/": ""}))
	options := fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", p.Path(layers))
	p.mount(at, "mount", "-t", "overlay", "-o", options, "overlay")
}

// mapFile maps a file of three bytes for writing, closes it, and reads it once.
func (p *process) mapFile(path string) []byte {
	file, err := os.OpenFile(p.Path(path), os.O_RDWR, 0)
	require.NoError(p.t, err)
	mapped, err := unix.Mmap(int(file.Fd()), 0, 3, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { require.NoError(p.t, unix.Munmap(mapped)) })
	require.NoError(p.t, file.Close())
	require.Equal(p.t, "old", string(mapped))
	return mapped
}

// mappingVolumes set up "volume", and return the directory through which a writer reaches it.
var mappingVolumes = map[string]func(p *process) string{
	"disk": func(*process) string { return "volume" },
	"tmpfs": func(p *process) string {
		p.mount("volume", "mount", "-t", "tmpfs", "tmpfs")
		return "volume"
	},
	"overlay": func(p *process) string {
		p.mountOverlay("volume", "layers")
		return "volume"
	},
	"overlay on tmpfs": func(p *process) string {
		p.mount("layers", "mount", "-t", "tmpfs", "tmpfs")
		p.mountOverlay("volume", "layers")
		return "volume"
	},
	"behind bindfs": func(p *process) string {
		p.Write(treetest.Tree{"back/": ""})
		p.mount("volume", "bindfs", p.Path("back"))
		return "back"
	},
}

func TestAWriteThroughAMapIsCopiedByTheNextRun(t *testing.T) {
	copiesEachVersion := func(p *process, dir string, asWhom func()) {
		p.Write(treetest.Tree{dir + "/src/db": "old"})
		asWhom()
		syncWhenOld := func() {
			p.Age(dir + "/src")
			p.syncPaths(0, "volume/src", "dst")
		}
		syncWhenOld()
		mapped := p.mapFile(dir + "/src/db")
		for _, version := range []string{"one", "two"} {
			copy(mapped, version)
			syncWhenOld()
			p.Require("dst", treetest.Tree{"db": version})
		}
	}
	for name, mount := range mappingVolumes {
		t.Run(name, func(t *testing.T) {
			p := newProcess(t)
			copiesEachVersion(p, mount(p), func() {})
		})
	}
	t.Run("another user's", func(t *testing.T) {
		needRoot(t)
		p := newProcess(t)
		copiesEachVersion(p, "volume", func() {
			p.dropRoot()
			p.tool("chown", "0", p.Path("volume/src/db"))
		})
	})
}

func TestACopyThatIsEditedThroughAMapIsFoundAndSaved(t *testing.T) {
	for name, mount := range mappingVolumes {
		t.Run(name, func(t *testing.T) {
			p := newProcess(t)
			dir := mount(p)
			p.Write(treetest.Tree{"src/db": "old"})
			p.Age("src")
			p.syncPaths(0, "src", "volume/dst", "--no-times")
			mapped := p.mapFile(dir + "/dst/db")
			copy(mapped, "old") // Now that its page is dirty, further writes move no time.
			p.Age(dir + "/dst")
			require.Contains(t, p.syncPaths(0, "src", "volume/dst", "--no-times"), "up to date")

			copy(mapped, "own")
			require.Contains(t, p.syncPaths(0, "src", "volume/dst", "--no-times"), "treesync undo")
			p.Require("volume/dst", treetest.Tree{"db": "old"})
			require.Contains(t, slices.Collect(maps.Values(p.Read("trash"))), "own")
		})
	}
}

func TestAnUntouchedCopyInMemoryIsOurOwn(t *testing.T) {
	p := newProcess(t)
	p.mount("dst", "mount", "-t", "tmpfs", "tmpfs")
	p.Write(treetest.Tree{"src/db": "old"})
	p.sync(0)
	p.sync(0)
	p.sync(0, "--compare", "quick")
	p.Write(treetest.Tree{"src/db": "newer"})
	require.NotContains(t, p.sync(0), "treesync undo")
}

func TestAnOverlayIsKnownByItsTopLayer(t *testing.T) {
	for name, want := range map[string]fsys.MapKind{"overlay": fsys.MapsUnsure, "overlay on tmpfs": fsys.MapsHidden} {
		t.Run(name, func(t *testing.T) {
			p := newProcess(t)
			if want == fsys.MapsUnsure {
				p.mount("layers", "mount", "-o", "loop", p.format("16M", "mkfs.ext4", "-q"))
			}
			volume := p.volume(mappingVolumes[name](p))
			require.True(t, volume.Overlay)
			require.Equal(t, want, volume.Maps)
		})
	}
}

func (p *process) volume(path string) fsys.VolumeCaps {
	at, err := fsys.Locate(disk.New(), p.Path(path))
	require.NoError(p.t, err)
	return at.Volume
}

func TestBreakingOurLeaseSendsNoSIGIO(t *testing.T) {
	treetest.NeedProgram(t, "strace")
	p := newProcess(t)
	p.mount("src", "mount", "-o", "loop", p.format("16M", "mkfs.ext4", "-q"))
	p.Write(treetest.Tree{"src/young": "y"})
	p.wrapper = []string{"strace", "-fqq", "-o", p.Path("trace"), "-P", p.Path("src/young"), "-e", "trace=fcntl", "-e", "inject=fcntl:delay_exit=300000"}
	command := p.command("src", "dst")
	require.NoError(t, command.Start())
	require.Eventually(t, func() bool {
		locks, _ := os.ReadFile("/proc/locks")
		id := p.Info("src/young").ID
		return strings.Contains(string(locks), fmt.Sprintf(" %02x:%02x:%d ", unix.Major(id.Device), unix.Minor(id.Device), id.Inode))
	}, time.Minute, time.Millisecond)
	writer, err := os.OpenFile(p.Path("src/young"), os.O_WRONLY, 0)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	require.NoError(t, command.Wait())
	trace, err := os.ReadFile(p.Path("trace"))
	require.NoError(t, err)
	require.Contains(t, string(trace), "F_SETSIG, SIGURG")
	require.NotContains(t, string(trace), "SIGIO")
}

func TestAnOldFileIsNotLeased(t *testing.T) {
	p := newProcess(t)
	image := p.format("16M", "mkfs.ext4", "-q")
	p.Write(treetest.Tree{"old": "old"})
	p.tool("debugfs", "-w", "-R", "write "+p.Path("old")+" old", image)
	p.tool("debugfs", "-w", "-R", "set_inode_field old ctime 20200101000000", image)
	p.mount("src", "mount", "-o", "loop", image)
	p.Write(treetest.Tree{"src/young": "young"})
	trace := p.traced("fcntl")
	require.Contains(t, trace, "young>, F_SETLEASE")
	require.NotContains(t, trace, "old>, F_SETLEASE")
}

// On a kernel before 6.13, as in "make test-vm", two writes in one tick get one time.
func TestAWriteJustAfterARunIsCopiedByTheNext(t *testing.T) {
	p := newProcess(t)
	spec := p.Spec()
	spec.CacheDir = p.Path("cache")
	p.Write(treetest.Tree{"src/": ""})
	for i := range treetest.Effort(100, 400, 2000) {
		version := fmt.Sprintf("%04d", i)
		require.NoError(t, os.WriteFile(p.Path("src/f"), []byte(version), 0o644))
		_, err := treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
		copied, err := os.ReadFile(p.Path("dst/f"))
		require.NoError(t, err)
		require.Equal(t, version, string(copied))
	}
}

func TestNoWriteIsStampedBeforeTheFileClock(t *testing.T) {
	p := newProcess(t)
	for range 500 {
		clock := fsys.FileClock()
		require.NoError(t, os.WriteFile(p.Path("f"), []byte("x"), 0o644))
		require.False(t, p.Info("f").Changed.Before(clock))
	}
}

func TestAFlushOnAnOverlayReportsAFullDevice(t *testing.T) {
	p := newProcess(t)
	p.mount("thin", "mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs")
	p.tool("truncate", "-s", "256M", p.Path("thin/volume.img"))
	p.tool("mkfs.ext4", "-q", "-O", "^has_journal", p.Path("thin/volume.img"))
	p.mount("layers", "mount", "-o", "loop,errors=continue", p.Path("thin/volume.img"))
	p.mountOverlay("root", "layers")
	fresh := strings.Repeat("new ", 100<<10)
	for i := range 60 {
		p.Write(treetest.Tree{fmt.Sprint("src/f", i): fresh, fmt.Sprint("root/dst/f", i): "old"})
	}
	p.tool("sync", "-f", p.Path("layers"))
	p.syncPaths(1, "src", "root/dst", "--fsync", "--no-trash")

	kept := 0
	for i := range 60 {
		file, err := os.Open(p.Path(fmt.Sprint("root/dst/f", i)))
		require.NoError(t, err)
		require.NoError(t, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)) // Read what the device has.
		content, err := io.ReadAll(file)
		require.NoError(t, errors.Join(err, file.Close()))
		require.True(t, string(content) == "old" || string(content) == fresh, "f%d is neither old nor new", i)
		if string(content) == "old" {
			kept++
		}
	}
	require.Positive(t, kept)
}

func TestASystemsOwnFoldersAreLeftAlone(t *testing.T) {
	p := newProcess(t)
	p.mount("drive", "mount", "-t", "tmpfs", "tmpfs")
	own := treetest.Tree{}
	names := []string{".Spotlight-V100", ".Trashes", ".Trash-1000", ".TemporaryItems", ".DocumentRevisions-V100", ".fseventsd", "System Volume Information", "$RECYCLE.BIN"}
	for _, name := range names {
		own[name+"/x"] = "x"
	}
	p.Write(under("src/below", own))
	p.dropRoot()
	p.Write(under("drive", own))
	for _, name := range names {
		p.Chmod("drive/"+name, 0o700)
	}
	p.syncPaths(0, "src", "drive")
	require.Subset(t, p.Read("drive"), own)
	p.syncPaths(0, "drive", "dst")
	p.Require("dst", p.Read("src"))
}

func TestTwoSpellingsOfOneFolderAreOneDestination(t *testing.T) {
	p := newProcess(t)
	p.mountExFAT("stick")
	p.Write(treetest.Tree{"src/f": "f", "stick/Site/2024/Été/public/mine": "mine"})
	for _, on := range []fsys.Writable{disk.New(), disk.Portable()} {
		for given, want := range map[string]string{"site/2024/éTÉ/Public": "Site/2024/Été/public", "SITE/2024/New": "Site/2024/New"} {
			at, err := fsys.Locate(on, p.Path("stick/"+given))
			require.NoError(t, err)
			require.Equal(t, p.Path("stick/"+want), at.Path)
		}
	}
	p.syncPaths(0, "src", "stick/site/2024/Été/Public")
	undo := p.command("stick/Site/2024/Été/public")
	undo.Args[1] = "undo"
	output, err := undo.CombinedOutput()
	require.NoError(t, err, "%s", output)
	p.Require("stick/Site/2024/Été/public", treetest.Tree{"mine": "mine"})
}

func TestAStickyDirectoryStaysSticky(t *testing.T) {
	const shared = 0o777 | fs.ModeSticky
	for _, flags := range [][]string{nil, {"--no-perms"}, {"--chmod", "a+rwX"}} {
		p := newProcess(t)
		p.Write(treetest.Tree{"src/tmp/f": "f"})
		p.Chmod("src", shared)
		p.Chmod("src/tmp", shared)
		p.wrapper = []string{"sh", "-c", `umask 0 && exec "$@"`, "sh"}
		p.sync(0, flags...)
		p.RequireMode("dst", shared)
		p.RequireMode("dst/tmp", shared)
		p.sync(0, append(flags, "--check")...)
	}

	p := newProcess(t)
	p.Write(treetest.Tree{"src/gains/f": "f", "src/keeps/": "", "dst/gains/": "", "dst/keeps/": ""})
	p.Chmod("src/gains", 0o755|fs.ModeSticky)
	p.Chmod("dst/keeps", shared)
	p.sync(0)
	p.RequireMode("dst/gains", 0o755|fs.ModeSticky)
	p.RequireMode("dst/keeps", 0o755|fs.ModeSticky)
	p.sync(0, "--check")
}

func TestAnACLIsKeptWithoutProc(t *testing.T) {
	needRoot(t)
	treetest.NeedProgram(t, "unshare")
	p := newProcess(t)
	p.Write(treetest.Tree{"src/key": "new!", "dst/key": "old"})
	p.Chmod("dst/key", 0o600)
	p.setACL("-m", "u:1234:rw", "dst/key")
	before := p.access("dst/key")
	p.wrapper = []string{"unshare", "--mount", "sh", "-c", `cp "$0" self && mount -t tmpfs none /proc && exec ./self "$@"`}
	p.sync(0, "--no-perms")
	p.Require("dst", p.Read("src"))
	require.Equal(t, before, p.access("dst/key"))
}

func TestAUsersNameThatOnlyStartsLikeOursIsOrdinary(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/.treesync-tmp-todo": "todo", "dst/.treesync-tmp-notes": "notes"})
	require.Contains(t, p.sync(0), "1 deleted")
	p.Require("dst", p.Read("src"))
	require.Contains(t, slices.Collect(maps.Values(p.Read("trash"))), "notes")
}

func TestBindfsIsTrustedAsFarAsWhatItShows(t *testing.T) {
	for name, c := range map[string]struct {
		options     []string
		holdsTmpfs  bool
		isReadAgain bool
	}{
		"plain":               {},
		"with no change time": {options: []string{"--ctime-from-mtime"}, isReadAgain: true},
		"over two volumes":    {holdsTmpfs: true, isReadAgain: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProcess(t)
			p.mount("back", "mount", "-o", "loop", p.format("16M", "mkfs.ext4", "-q"))
			p.Write(treetest.Tree{"back/src/": ""})
			if c.holdsTmpfs {
				p.mount("back/src/d", "mount", "-t", "tmpfs", "tmpfs")
			}
			p.Write(treetest.Tree{"back/src/d/plain.dat": ""})
			p.Write(treetest.Tree{"back/src/d/plain.dat": "its two times are equal"})
			p.Age("back/src")
			p.mount("src", append(append([]string{"bindfs"}, c.options...), p.Path("back/src"))...)
			p.sync(0)
			require.Equal(t, c.isReadAgain, strings.Contains(p.traced("openat"), "plain.dat"))
		})
	}
}

func TestEachDriveHasAnIdentityOfItsOwn(t *testing.T) {
	for mkfs, size := range map[string]string{"mkfs.ext4": "16M", "mkfs.xfs": "300M", "mkfs.btrfs": "128M"} {
		t.Run(mkfs, func(t *testing.T) { requireOwnIdentities(t, size, mkfs, "-q") })
	}
}

// requireOwnIdentities mounts two new drives twice each, in turns.
func requireOwnIdentities(t *testing.T, size string, mkfs ...string) {
	images := []string{newProcess(t).format(size, mkfs...), newProcess(t).format(size, mkfs...)}
	var found []uint64
	for _, image := range append(images, images...) {
		t.Run("mount", func(t *testing.T) {
			p := newProcess(t)
			p.mount("drive", "mount", "-o", "loop", image)
			found = append(found, p.volume("drive").Identity)
		})
	}
	if len(found) == 0 {
		t.Skip("nothing could be mounted")
	}
	require.NotEqual(t, found[0], found[1])
	require.Equal(t, found[:2], found[2:])
}
