//go:build !windows

package watch

import (
	"errors"
	"io/fs"
	"syscall"
)

// isInUse reports whether an entry may have failed only because a program has it open.
// Here that takes a volume with the rules of Windows, such as an SMB share.
func isInUse(failure *fs.PathError) bool {
	return errors.Is(failure, syscall.EBUSY) && failure.Op != "read"
}
