package disk

import (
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
