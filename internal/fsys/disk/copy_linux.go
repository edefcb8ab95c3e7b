package disk

import (
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

// This file makes a nativeFile an fsys.KernelCopier.

// volumePair is the devices of a source and of its copy.
type volumePair struct{ from, to uint64 }

// kernelSource returns src as a native file, and reports whether a copy within the
// kernel is worth a try: it is not between volumes for which it has failed.
func (f *nativeFile) kernelSource(src io.Reader, failed *sync.Map) (*nativeFile, volumePair, bool) {
	from, ok := src.(*nativeFile)
	if !ok || f.dir.fs.posixOnly {
		return nil, volumePair{}, false
	}
	pair := volumePair{from: from.device, to: f.device}
	_, hasFailed := failed.Load(pair)
	return from, pair, !hasFailed
}

func (f *nativeFile) Clone(src io.Reader) bool {
	from, volumes, ok := f.kernelSource(src, &f.dir.fs.noClone)
	if !ok {
		return false
	}
	err := unix.IoctlFileClone(f.fd, from.fd)
	if err != nil {
		f.dir.fs.noClone.Store(volumes, true)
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
		f.dir.fs.noRange.Store(volumes, true)
		return 0
	}
	return int64(n)
}
