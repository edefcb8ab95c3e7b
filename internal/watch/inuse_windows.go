package watch

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/windows"
)

// isInUse reports whether an entry may have failed only because a program has it open.
// For one that is running, Windows says no more than that access is denied.
func isInUse(failure *fs.PathError) bool {
	isHeld := errors.Is(failure, windows.ERROR_SHARING_VIOLATION) || errors.Is(failure, windows.ERROR_ACCESS_DENIED) ||
		errors.Is(failure, windows.ERROR_USER_MAPPED_FILE) || errors.Is(failure, windows.STATUS_CANNOT_DELETE)
	return isHeld && failure.Op != "read"
}
