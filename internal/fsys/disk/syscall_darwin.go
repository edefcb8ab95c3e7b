package disk

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

func (d *nativeDir) renameExclusive(from, to string) error {
	return unix.RenameatxNp(d.fd, from, d.fd, to, unix.RENAME_EXCL)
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

// minClone is the size below which copying takes fewer calls than a clone.
const minClone = 1 << 20

// Clone shares the blocks of a large file within an APFS volume.
func (f *nativeFile) Clone(src io.Reader) bool {
	from, volumes, ok := f.kernelSource(src, &f.dir.fs.noClone)
	if !ok || volumes.from != volumes.to || !isWorthCloning(from) {
		return false
	}
	// macOS clones only into a name that is free.
	err := f.exchange(func(dir int, name string) error {
		return unix.Fclonefileat(from.fd, dir, name, unix.CLONE_NOOWNERCOPY)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		f.dir.fs.noClone.Store(volumes, true)
	}
	return err == nil
}

// isWorthCloning leaves out a file with flags. Its clone would have them too, and
// a locked one could be neither renamed nor removed.
func isWorthCloning(file *nativeFile) bool {
	var stat unix.Stat_t
	err := unix.Fstat(file.fd, &stat)
	return err == nil && stat.Size >= minClone && stat.Flags == 0
}
