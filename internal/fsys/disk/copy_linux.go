package disk

import (
	"io"

	"golang.org/x/sys/unix"
)

// Clone shares the source's blocks, on the volumes that can.
func (f *nativeFile) Clone(src io.Reader) bool {
	from, volumes, ok := f.kernelSource(src, &f.dir.fs.noClone)
	if !ok {
		return false
	}
	err := unix.IoctlFileClone(f.fd, from.fd)
	if err != nil {
		f.dir.fs.noClone.add(volumes)
	}
	return err == nil
}

// CopyRange leaves a pair of volumes to the caller's buffer after any failure.
// That either works or finds the real cause.
func (f *nativeFile) CopyRange(src io.Reader, length int64) int64 {
	from, volumes, ok := f.kernelSource(src, &f.dir.fs.noRange)
	if !ok {
		return 0
	}
	n, err := retry(func() (int, error) { return unix.CopyFileRange(from.fd, nil, f.fd, nil, int(length), 0) })
	if err != nil {
		f.dir.fs.noRange.add(volumes)
		return 0
	}
	return int64(n)
}
