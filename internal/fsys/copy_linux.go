package fsys

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// kernelCopier copies between native files without the bytes leaving the kernel.
type kernelCopier struct {
	noClone, noRange map[volumePair]bool
}

type volumePair struct{ from, to uint64 }

func nativePair(dst Writer, src io.Reader) (to, from *nativeFile, pair volumePair, ok bool) {
	to, toOK := dst.(*nativeFile)
	from, fromOK := src.(*nativeFile)
	if !toOK || !fromOK || to.dir.fs.posixOnly {
		return nil, nil, pair, false
	}
	return to, from, volumePair{from: from.device, to: to.device}, true
}

func (k *kernelCopier) clone(dst Writer, src io.Reader) bool {
	to, from, pair, ok := nativePair(dst, src)
	if !ok || k.noClone[pair] {
		return false
	}
	if err := unix.IoctlFileClone(to.fd, from.fd); err != nil {
		remember(&k.noClone, pair)
		return false
	}
	return true
}

// copyRange copies up to length bytes. After any failure it leaves the pair of
// volumes to the buffer, which either works or finds the real cause.
func (k *kernelCopier) copyRange(dst Writer, src io.Reader, length int64) (int64, error) {
	to, from, pair, ok := nativePair(dst, src)
	if !ok || length < minRange || k.noRange[pair] {
		return 0, errors.ErrUnsupported
	}
	n, err := retry(func() (int, error) { return unix.CopyFileRange(from.fd, nil, to.fd, nil, int(length), 0) })
	if err != nil {
		remember(&k.noRange, pair)
	}
	if n <= 0 {
		return 0, errors.ErrUnsupported
	}
	return int64(n), nil
}

func remember(set *map[volumePair]bool, pair volumePair) {
	if *set == nil {
		*set = map[volumePair]bool{}
	}
	(*set)[pair] = true
}
