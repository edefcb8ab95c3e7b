//go:build unix

package disk

import (
	"cmp"
	"io"
	"io/fs"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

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
		if err := fsys.Tolerate(chmod(f.fd, meta.Perm), f.dir.Volume, f.isNew); err != nil {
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

// exchange puts a file that a function makes in the place of a new, empty one,
// with that one's permissions. After an error, f is as it was.
func (f *nativeFile) exchange(makeFile func(dir int, name string) error) error {
	empty, err := f.Info()
	if err != nil {
		return err
	}
	depth, _ := fsys.TempDepth(f.name)
	temp := fsys.TempName(max(depth, 0))
	if err := makeFile(f.dir.fd, temp); err != nil {
		return err
	}
	fd, err := f.dir.open(temp, readFlags, 0)
	if err != nil {
		_ = f.dir.Remove(temp) // Otherwise the next run will.
		return err
	}
	err = chmod(fd, empty.Perm)
	if err == nil {
		err = f.dir.Replace(temp, f.name)
	}
	if err != nil {
		_ = unix.Close(fd)
		_ = f.dir.Remove(temp)
		return err
	}
	fsys.CloseQuietly(f)
	f.fd = fd
	return nil
}

type volumePair struct{ from, to uint64 }

// kernelSource returns src as a native file, if a copy within the kernel is worth a try.
func (f *nativeFile) kernelSource(src io.Reader, failed *sync.Map) (*nativeFile, volumePair, bool) {
	from, ok := src.(*nativeFile)
	if !ok || f.dir.fs.posixOnly {
		return nil, volumePair{}, false
	}
	pair := volumePair{from: from.device, to: f.device}
	_, hasFailed := failed.Load(pair)
	return from, pair, !hasFailed
}
