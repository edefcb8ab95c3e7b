package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// Full reports whether an error means that the volume has no room.
func Full(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

// DescriptorLimit returns how many files the process may have open.
func DescriptorLimit() int { return 1 << 14 }

// AddSystemFacts finds a file's identity, if file came from the os package. That has
// no link count, so a file is taken to have other links, and is never retouched.
func AddSystemFacts(i *fsys.Info, file fs.FileInfo) bool {
	_, i.Shared = file.Sys().(*syscall.Win32FileAttributeData)
	// SameFile loads the ID into fields that nothing exports. The guards need it to
	// know the home directory behind an afero.Fs, and a test notices if they move.
	if !i.Shared || !os.SameFile(file, file) {
		return false
	}
	fields := reflect.Indirect(reflect.ValueOf(file))
	serial, high, low := fields.FieldByName("vol"), fields.FieldByName("idxhi"), fields.FieldByName("idxlo")
	if !serial.CanUint() || !high.CanUint() || !low.CanUint() {
		return false
	}
	index := high.Uint()<<32 | low.Uint()
	if index == 0 {
		return false
	}
	i.ID = fsys.ID{Device: serial.Uint(), Inode: index}
	return true
}

// TryLock creates a named object in the kernel, since a directory cannot be locked
// and a lock file could lie in a source. The object ends with its process.
func (n *native) TryLock(path string) (io.Closer, error) {
	dir, err := n.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	defer fsys.CloseQuietly(dir)
	info, err := dir.Self()
	if err != nil {
		return nil, err
	}
	id := info.ID
	if !dir.Volume().IDs.Unique() {
		id = fsys.IDOfPath(0, strings.ToLower(path))
	}
	name := windows.StringToUTF16Ptr(fmt.Sprintf(`Global\treesync-%x-%x`, id.Device, id.Inode))
	object, err := windows.CreateEvent(nil, 0, 0, name)
	switch {
	case err == nil:
		return ntHandle(object), nil
	case errors.Is(err, windows.ERROR_ALREADY_EXISTS):
		fsys.CloseQuietly(ntHandle(object))
		return nil, fsys.ErrLocked
	case errors.Is(err, windows.ERROR_ACCESS_DENIED) && eventExists(name):
		return nil, fsys.ErrLocked // Another user's run holds it.
	}
	return fsys.NoLock{}, nil
}

// eventExists tells an object that is closed to us from a sandbox that allows none.
func eventExists(name *uint16) bool {
	object, err := windows.OpenEvent(windows.SYNCHRONIZE, false, name)
	if err == nil {
		fsys.CloseQuietly(ntHandle(object))
		return true
	}
	if !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return false
	}
	// A sandbox denies a name that nobody has, too.
	_, err = windows.OpenEvent(windows.SYNCHRONIZE, false, windows.StringToUTF16Ptr(`Global\treesync-none`))
	return errors.Is(err, windows.ERROR_FILE_NOT_FOUND)
}

// TolerateUnflushable drops every error: only some volumes can flush a directory.
func TolerateUnflushable(error) error { return nil }
