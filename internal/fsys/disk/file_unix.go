//go:build unix

package disk

import (
	"cmp"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

// nativeFile is a Reader or a Writer on a raw descriptor.
type nativeFile struct {
	// dir stays open until a Writer has ended, but may be closed before a Reader has.
	dir    *nativeDir
	name   string
	fd     int
	device uint64 // zero until Info has been called
	// size is what Info reported. It is zero if that is not known, or is in doubt.
	size  int64
	isNew bool
	// createdPerm is the mode that a new file was given. It is zero if that is not known.
	createdPerm fs.FileMode
}

func (f *nativeFile) Info() (fsys.Info, error) {
	info, err := f.dir.fs.fstat(f.fd)
	f.device = info.ID.Device
	if !info.SizeInDoubt() {
		f.size = info.Size
	}
	return info, err
}

func (f *nativeFile) Read(buffer []byte) (int, error) {
	n, err := retry(func() (int, error) { return unix.Read(f.fd, buffer) })
	if err != nil {
		return 0, err
	}
	if n == 0 && len(buffer) > 0 {
		return 0, io.EOF
	}
	// A read that had room for more, and gave the whole size, has met the end. That spares a small file a call.
	if n < len(buffer) && int64(n) == f.size {
		return n, io.EOF
	}
	return n, nil
}

func (f *nativeFile) Write(buffer []byte) (written int, err error) {
	for written < len(buffer) {
		n, err := retry(func() (int, error) { return unix.Write(f.fd, buffer[written:]) })
		if n <= 0 {
			return written, cmp.Or(err, io.ErrShortWrite)
		}
		written += n
	}
	return written, nil
}

func (f *nativeFile) Seek(offset int64, whence int) (int64, error) {
	return unix.Seek(f.fd, offset, whence)
}

func (f *nativeFile) Truncate(size int64) error {
	return retryCall(func() error { return unix.Ftruncate(f.fd, size) })
}

func (f *nativeFile) Finish(meta fsys.Meta) error {
	metaErr := f.setMeta(meta)
	closeErr := f.Close()
	return cmp.Or(metaErr, closeErr)
}

func (f *nativeFile) setMeta(meta fsys.Meta) error {
	if meta.Owner != (fsys.Owner{}) {
		user, group := meta.Owner.Numbers()
		if err := retryCall(func() error { return unix.Fchown(f.fd, user, group) }); err != nil {
			return err
		}
	}
	hasPerm := f.createdPerm != 0 && f.createdPerm == meta.Perm
	if !meta.KeepPerm && !hasPerm {
		if err := fsys.Tolerate(chmod(f.fd, modeOfPerm(meta.Perm)), f.dir.Volume, f.isNew); err != nil {
			return err
		}
	}
	if !meta.Modified.IsZero() {
		if err := fsys.Tolerate(f.setModified(meta.Modified), f.dir.Volume, f.isNew); err != nil {
			return err
		}
	}
	if meta.Flush {
		return flush(f.fd)
	}
	return nil
}

func (f *nativeFile) Borrow() (int, func()) { return f.fd, func() {} }

func (f *nativeFile) Close() error { return unix.Close(f.fd) }
