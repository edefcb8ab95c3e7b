//go:build linux || darwin || freebsd

package fsys

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

func findsHoles(file io.Seeker) bool {
	_, err := file.Seek(0, unix.SEEK_DATA)
	return err == nil || errors.Is(err, unix.ENXIO)
}

// nextData finds the first run of data from an offset on, and seeks to it.
func nextData(file io.Seeker, from, size int64) (start, end int64, err error) {
	start, err = file.Seek(from, unix.SEEK_DATA)
	if err == nil {
		end, err = file.Seek(start, unix.SEEK_HOLE)
	}
	switch {
	case errors.Is(err, unix.ENXIO): // Only a hole is left.
		return size, size, nil
	case err != nil:
		return 0, 0, err
	case end <= start:
		return 0, 0, ErrChanged
	}
	_, err = file.Seek(start, io.SeekStart)
	return min(start, size), min(end, size), err
}
