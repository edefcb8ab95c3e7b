package disk

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

func (d *nativeDir) moveExclusive(name string, into *nativeDir, newName string) error {
	return unix.RenameatxNp(d.fd, name, into.fd, newName, unix.RENAME_EXCL)
}

// flush asks for more than fsync, which on macOS stops at the drive's own cache.
// Network volumes have only fsync.
func flush(fd int) error {
	_, err := retry(func() (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0) })
	if fsys.Unsupported(err) || err == unix.ENOTTY || err == unix.EINVAL { //nolint:errorlint // The call returns a bare Errno.
		return retryCall(func() error { return unix.Fsync(fd) })
	}
	return err
}

// storedPath returns a path as its volumes spell it, or "". That spares a Mac, where
// nearly every volume folds case, a listing of each directory on the way.
func storedPath(at *fsys.Location) string {
	if at.Info.Type != fsys.Directory && at.Info.Type != fsys.File {
		return ""
	}
	fd, err := unix.Open(at.Path, unix.O_EVTONLY|unix.O_CLOEXEC|readFlags, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	// x/sys takes the buffer only as a number, so it must not move.
	buffer := new([unix.PathMax]byte)
	var pinner runtime.Pinner
	pinner.Pin(buffer)
	defer pinner.Unpin()
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETPATH, int(uintptr(unsafe.Pointer(buffer)))); err != nil {
		return ""
	}
	return unix.ByteSliceToString(buffer[:])
}
