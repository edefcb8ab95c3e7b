//go:build unix && !linux && !darwin

package fsys

import (
	"errors"

	"golang.org/x/sys/unix"
)

func renameExclusive(int, string, string) error { return errors.ErrUnsupported }

func flush(fd int) error { return retryCall(func() error { return unix.Fsync(fd) }) }
