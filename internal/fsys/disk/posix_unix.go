//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"golang.org/x/sys/unix"
)

// This file does with the calls that every Unix system has what Linux has faster ones for.

// posixMove takes a free name by a hard link, since POSIX's rename would
// overwrite. A directory, or a volume without links, must do with a look first.
func (d *nativeDir) posixMove(name string, into *nativeDir, newName string) error {
	err := retryCall(func() error { return linkat(d.fd, name, into.fd, newName) })
	if errors.Is(err, unix.EEXIST) {
		return err
	}
	if err != nil {
		return d.moveIfFree(name, into, newName)
	}
	err = d.Remove(name)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		_ = into.Remove(newName) // The first error says more.
		return err
	}
	return nil
}

func (d *nativeDir) posixStat(name string) (fsys.Info, error) {
	var stat unix.Stat_t
	if err := retryCall(func() error { return unix.Fstatat(d.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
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

// fillTypes asks for the types that a volume's listing leaves unknown, and drops what has gone.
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
//
// Accepted race: if another entry has just taken the name, that one gets the time.
func (f *nativeFile) posixSetModified(modified time.Time) error {
	spec, err := unix.TimeToTimespec(modified)
	if err != nil {
		return err
	}
	times := []unix.Timespec{unix.NsecToTimespec(time.Now().UnixNano()), spec}
	return retryCall(func() error { return unix.UtimesNanoAt(f.dir.fd, f.name, times, unix.AT_SYMLINK_NOFOLLOW) })
}
