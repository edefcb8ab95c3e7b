package disk

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
)

// bindfs shows a directory of this machine under another path. Taken for any other
// FUSE mount, it would have nearly every file read in every run. This file looks at
// the directory behind it instead.

// isBindfs goes by the mount's source, since older versions name no type of their own.
func (m mountEntry) isBindfs() bool {
	return (m.volumeType == "fuse" || m.volumeType == "fuse.bindfs") && filepath.IsAbs(m.source)
}

// bindfsCaps trusts a bindfs's times if it shows one local volume, and passes them on as they are.
func bindfsCaps(mount mountEntry, table mountTable) fsys.VolumeCaps {
	behind, err := unix.Open(mount.source, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fsys.VolumeCaps{}
	}
	defer func() { _ = unix.Close(behind) }()
	facts, _, err := askVolume(behind)
	if err != nil || facts.reported == "fuse" || !bindfsKeepsChangeTimes(mount) {
		return fsys.VolumeCaps{}
	}
	for _, other := range table {
		_, isBehind := pathtree.Cut(other.point, strings.TrimSuffix(mount.source, "/"))
		if isBehind && other.device != mount.device && other.device != facts.device {
			return fsys.VolumeCaps{}
		}
	}
	caps := facts.caps(behind)
	view := seenThroughAView(caps)
	if caps.Maps == fsys.MapsLeased {
		view.Maps = fsys.MapsLeasedBehind
		bindfsMounts.Store(mount.device, mount)
	}
	return view
}

// bindfsKeepsChangeTimes reports whether a bindfs serves the mount, and without the
// option --ctime-from-mtime. Only its command line shows either.
func bindfsKeepsChangeTimes(mount mountEntry) (isServed bool) {
	commandLines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commandLines {
		line, _ := os.ReadFile(path) // The process may have ended.
		program, args, _ := strings.Cut(string(line), "\x00")
		if filepath.Base(program) != "bindfs" || !strings.Contains(args, filepath.Base(mount.point)) {
			continue
		}
		if strings.Contains(args, "ctime-f") { // An option may be cut short.
			return false
		}
		isServed = true
	}
	return isServed
}

// bindfsMounts maps the device of each volume with MapsLeasedBehind to its mountEntry.
var bindfsMounts sync.Map

// OpenBehind opens the file that a bindfs shows as this one. Whoever writes it
// through the mount has that open too.
func (f *nativeFile) OpenBehind() (fsys.Reader, error) {
	shown, err := f.Info()
	known, isBindfs := bindfsMounts.Load(shown.ID.Device)
	if err != nil || !isBindfs {
		return nil, errors.ErrUnsupported
	}
	mount := known.(mountEntry)
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(f.fd))
	below, isBelow := pathtree.Cut(path, mount.point)
	if err != nil || !isBelow {
		return nil, errors.ErrUnsupported
	}
	anywhere := &nativeDir{fs: f.dir.fs, fd: unix.AT_FDCWD}
	behind, err := anywhere.Open(filepath.Join(mount.source, mount.root, below))
	if err != nil {
		return nil, err
	}
	if info, err := behind.Info(); err != nil || info.ID.Inode != shown.ID.Inode || !info.SameVersion(shown) {
		fsys.CloseQuietly(behind)
		return nil, fsys.ErrReplaced
	}
	return behind, nil
}
