package fsys

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

const (
	errNotPermitted = windows.ERROR_PRIVILEGE_NOT_HELD
	nonBlocking     = 0
)

// Full reports whether an error means that the volume has no room.
func Full(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

// DescriptorLimit returns how many files the process may have open.
func DescriptorLimit() int { return 1 << 14 }

// addSystemFacts has no identity or link count to add, so a file is taken to
// have other links, and is replaced rather than retouched.
func (i *Info) addSystemFacts(file fs.FileInfo) bool {
	_, i.Shared = file.Sys().(*syscall.Win32FileAttributeData)
	return false
}

func volumeOf(uintptr) VolumeCaps {
	return VolumeCaps{FixedModes: true, TimeStep: 100 * time.Nanosecond}
}

func absolute(path string) (string, error) { return filepath.Abs(path) }

// TryLock holds an unshared file outside the tree, since a directory cannot be locked.
func (disk) TryLock(path string) (io.Closer, error) {
	id := idOfPath(0, strings.ToLower(path))
	name, err := windows.UTF16PtrFromString(filepath.Join(os.TempDir(), fmt.Sprintf("treesync-%x.lock", id.Inode)))
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil, ErrLocked
	}
	if err != nil {
		return nothingToClose{}, nil
	}
	return os.NewFile(uintptr(handle), "lock"), nil
}

func findsHoles(io.Seeker) bool { return false }

func nextData(io.Seeker, int64, int64) (start, end int64, err error) {
	return 0, 0, errors.ErrUnsupported
}

// tolerateUnflushable drops every error: Windows cannot flush a directory.
func tolerateUnflushable(error) error { return nil }
