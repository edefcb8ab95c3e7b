package disk

import (
	"errors"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

// unnamedFile is a file that was opened with O_TMPFILE.
type unnamedFile struct {
	*nativeFile
	// procPath is the only way to name it that needs no privilege.
	procPath string
}

// CreateUnnamed keeps to local volumes, since some others make such a file and then cannot link it.
func (d *nativeDir) CreateUnnamed(name string, perm fs.FileMode) (fsys.Writer, error) {
	if volume := d.Volume(); d.fs.posixOnly || !volume.IDs.Unique() || !fsys.ValidName(name) {
		return nil, errors.ErrUnsupported
	}
	fd, err := retry(func() (int, error) {
		return unix.Openat(d.fd, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, uint32(perm.Perm()))
	})
	if err != nil {
		return nil, err
	}
	file := unnamedFile{&nativeFile{dir: d, name: name, fd: fd, isNew: true}, "/proc/self/fd/" + strconv.Itoa(fd)}
	if err := unix.Access(file.procPath, unix.F_OK); err != nil {
		fsys.CloseQuietly(file)
		return nil, err
	}
	return file, nil
}

func (f unnamedFile) Finish(meta fsys.Meta) error {
	err := retryCall(func() error { return unix.Linkat(unix.AT_FDCWD, f.procPath, f.dir.fd, f.name, unix.AT_SYMLINK_FOLLOW) })
	if err != nil {
		fsys.CloseQuietly(f)
		return err
	}
	return f.nativeFile.Finish(meta)
}
