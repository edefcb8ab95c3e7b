//go:build !linux && !darwin

package fsys

import (
	"errors"
	"io"
)

// kernelCopier declines: these systems copy through the buffer.
type kernelCopier struct{}

func (kernelCopier) clone(Writer, io.Reader) bool { return false }

func (kernelCopier) copyRange(Writer, io.Reader, int64) (int64, error) {
	return 0, errors.ErrUnsupported
}
