package fsys

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// kernelCopier clones large files within an APFS volume.
type kernelCopier struct {
	noClone map[uint64]bool // by device
}

// minClone is the size below which copying takes fewer calls than a clone.
const minClone = 1 << 20

func (k *kernelCopier) clone(dst Writer, src io.Reader) bool {
	to, toOK := dst.(*nativeFile)
	from, fromOK := src.(*nativeFile)
	if !toOK || !fromOK || to.dir.fs.posixOnly {
		return false
	}
	if from.device != to.device || k.noClone[to.device] || !isWorthCloning(from) {
		return false
	}
	// macOS clones only into a name that is free.
	err := to.exchange(func(dir int, name string) error {
		return unix.Fclonefileat(from.fd, dir, name, unix.CLONE_NOOWNERCOPY)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		if k.noClone == nil {
			k.noClone = map[uint64]bool{}
		}
		k.noClone[to.device] = true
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

func (*kernelCopier) copyRange(Writer, io.Reader, int64) (int64, error) {
	return 0, errors.ErrUnsupported
}
