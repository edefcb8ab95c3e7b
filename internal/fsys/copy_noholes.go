//go:build !linux && !darwin && !freebsd

package fsys

import (
	"errors"
	"io"
)

func findsHoles(io.Seeker) bool { return false }

func nextData(io.Seeker, int64, int64) (start, end int64, err error) {
	return 0, 0, errors.ErrUnsupported
}
