package fsys

import (
	"cmp"
	"io"

	"golang.org/x/sys/unix"
)

// nativeFile is a Reader or a Writer on a raw descriptor.
type nativeFile struct {
	fs     *native
	fd     int
	device uint64 // for a Reader, zero until Info has been called
}

func (f *nativeFile) Info() (Info, error) {
	info, err := f.fs.fstat(f.fd)
	f.device = info.ID.Device
	return info, err
}

func (f *nativeFile) Read(buffer []byte) (int, error) {
	n, err := retry(func() (int, error) { return unix.Read(f.fd, buffer) })
	if n == 0 && len(buffer) > 0 {
		return 0, io.EOF
	}
	return max(n, 0), err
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

func (f *nativeFile) Finish(meta Meta) (err error) {
	if meta.Owner != (Owner{}) {
		user, group := meta.Owner.Numbers()
		err = retryCall(func() error { return unix.Fchown(f.fd, user, group) })
	}
	if err == nil && !meta.KeepPerm {
		err = tolerate(retryCall(func() error { return unix.Fchmod(f.fd, uint32(meta.Perm)) }))
	}
	if err == nil && !meta.Modified.IsZero() {
		err = tolerate(setModified(f.fd, meta.Modified))
	}
	if err == nil && meta.Flush {
		err = retryCall(func() error { return unix.Fsync(f.fd) })
	}
	return cmp.Or(err, f.Close())
}

func (f *nativeFile) Close() error { return unix.Close(f.fd) }
