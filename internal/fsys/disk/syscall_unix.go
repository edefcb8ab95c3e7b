//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

// This file has the calls that every Unix system shares. Linux has faster ones
// for those whose names start with "posix".

// open never follows a link.
func (d *nativeDir) open(name string, flags int, perm fs.FileMode) (int, error) {
	flags |= unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := retry(func() (int, error) { return unix.Openat(d.fd, name, flags, uint32(perm)) })
	if errors.Is(err, unix.EMLINK) {
		return -1, unix.ELOOP // FreeBSD's word for a link that was not followed.
	}
	return fd, err
}

func (d *nativeDir) unlink(name string, flags int) error {
	err := retryCall(func() error { return unix.Unlinkat(d.fd, name, flags) })
	if flags == 0 && errors.Is(err, unix.EPERM) {
		// POSIX gives a directory no error of its own here.
		info, statErr := d.posixStat(name)
		if statErr == nil && info.Type == fsys.Directory {
			return unix.EISDIR
		}
	}
	return err
}

// posixRename takes a free name by a hard link, since POSIX's rename would
// overwrite. A directory, or a volume without links, must do with a look first.
func (d *nativeDir) posixRename(from, to string) error {
	err := retryCall(func() error { return linkat(d.fd, from, d.fd, to) })
	if errors.Is(err, unix.EEXIST) {
		return err
	}
	if err != nil {
		return fsys.RenameIfFree(d, &d.fs.renaming, from, to)
	}
	err = d.Remove(from)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		_ = d.Remove(to) // The first error says more.
		return err
	}
	return nil
}

func (d *nativeDir) posixStat(name string) (fsys.Info, error) {
	var stat unix.Stat_t
	if err := retryCall(func() error { return unix.Fstatat(d.fd, name, &stat, statFlags) }); err != nil {
		return fsys.Info{}, err
	}
	return d.fs.describe(&stat), nil
}

// posixList leaves each system's format of a listing to the os package.
//
// Go 1.26.0 looks an entry of unknown type up by the directory's name, and drops
// it if it is not there. A name that no path can have makes that an error instead.
func (d *nativeDir) posixList() ([]fsys.Entry, error) {
	listing, err := readAgain(d, "\x00", (*os.File).ReadDir)
	if err != nil {
		return d.listByNames()
	}
	entries := make([]fsys.Entry, len(listing))
	for i, entry := range listing {
		entries[i] = fsys.Entry{Name: entry.Name(), Type: fsys.TypeOf(entry.Type())}
	}
	return entries, nil
}

// listByNames costs a call for each entry.
func (d *nativeDir) listByNames() ([]fsys.Entry, error) {
	names, err := readAgain(d, ".", (*os.File).Readdirnames)
	if err != nil {
		return nil, err
	}
	entries := make([]fsys.Entry, len(names))
	for i, name := range names {
		entries[i].Name = name
	}
	return d.fillTypes(entries)
}

// readAgain reads a whole directory through the os package, which needs a descriptor of its own.
func readAgain[T any](d *nativeDir, label string, read func(*os.File, int) ([]T, error)) ([]T, error) {
	fd, err := d.open(".", unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), label)
	defer fsys.CloseQuietly(dir)
	return read(dir, -1)
}

// fillTypes asks for the types that a volume's listing leaves unknown.
func (d *nativeDir) fillTypes(entries []fsys.Entry) ([]fsys.Entry, error) {
	for i, entry := range entries {
		if entry.Type == fsys.Missing {
			info, err := d.Stat(entry.Name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			entries[i].Type = info.Type
		}
	}
	return slices.DeleteFunc(entries, func(e fsys.Entry) bool { return e.Type == fsys.Missing }), nil
}

// posixSetModified goes by the file's name: by descriptor, x/sys sets only microseconds.
func (f *nativeFile) posixSetModified(modified time.Time) error {
	spec, err := unix.TimeToTimespec(modified)
	if err != nil {
		return err
	}
	times := []unix.Timespec{unix.NsecToTimespec(time.Now().UnixNano()), spec}
	return retryCall(func() error { return unix.UtimesNanoAt(f.dir.fd, f.name, times, unix.AT_SYMLINK_NOFOLLOW) })
}

func chmod(fd int, mode fs.FileMode) error {
	return retryCall(func() error { return unix.Fchmod(fd, uint32(mode)) })
}

func (n *native) fstat(fd int) (fsys.Info, error) {
	var stat unix.Stat_t
	err := retryCall(func() error { return unix.Fstat(fd, &stat) })
	return n.describe(&stat), err
}

func (n *native) describe(stat *unix.Stat_t) fsys.Info {
	info := fsys.Info{
		Type:     typeOfMode(wide(stat.Mode)),
		Perm:     fs.FileMode(stat.Mode).Perm(),
		Size:     stat.Size,
		ID:       fsys.ID{Device: wide(stat.Dev), Inode: stat.Ino},
		Modified: time.Unix(stat.Mtim.Unix()),
		Changed:  time.Unix(stat.Ctim.Unix()),
	}
	setInodeFacts(&info, wide(stat.Nlink), stat.Blocks, stat.Uid, stat.Gid, n.user)
	return info
}

func typeOfMode(mode uint64) fsys.Type {
	switch mode & unix.S_IFMT {
	case 0:
		return fsys.Missing
	case unix.S_IFREG:
		return fsys.File
	case unix.S_IFDIR:
		return fsys.Directory
	case unix.S_IFLNK:
		return fsys.Symlink
	}
	return fsys.Other
}

// retry repeats a call that a signal interrupted.
func retry(call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if err != unix.EINTR { //nolint:errorlint // The calls return a bare Errno.
			return n, err
		}
	}
}

func retryCall(call func() error) error {
	_, err := retry(func() (int, error) { return 0, call() })
	return err
}
