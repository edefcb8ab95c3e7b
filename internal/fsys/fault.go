package fsys

import (
	"errors"
	"syscall"
)

// IsFault reports whether an error is a passing trouble of the system, and says nothing of
// what a volume can do. Where a step is optional, only such an error is worth failing for.
func IsFault(err error) bool {
	for _, fault := range [...]error{syscall.EIO, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM} {
		if errors.Is(err, fault) {
			return true
		}
	}
	return false
}
