//go:build !linux

package fsys

import (
	"errors"
	"io"
)

// Disk returns the operating system's filesystem, by the fastest means it has.
func Disk() Writable { return Portable() }

// kernelCopier declines: these systems copy through the buffer.
type kernelCopier struct{}

func (kernelCopier) clone(Writer, io.Reader) bool { return false }

func (kernelCopier) copyRange(Writer, io.Reader, int64) (int64, error) {
	return 0, errors.ErrUnsupported
}
