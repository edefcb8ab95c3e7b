//go:build unix

package userdirs

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// mayCreate reports whether we can write in a directory or, if it is missing, make it.
func mayCreate(dir string) bool {
	err := unix.Access(dir, unix.W_OK|unix.X_OK)
	if errors.Is(err, unix.ENOENT) && filepath.Dir(dir) != dir {
		return mayCreate(filepath.Dir(dir))
	}
	return err == nil
}

// ownerOfNearest returns the owner of a directory or, if it is missing, of the nearest
// one above it. It returns -1 if that cannot be seen.
func ownerOfNearest(dir string) int {
	var stat unix.Stat_t
	err := unix.Stat(dir, &stat)
	if errors.Is(err, unix.ENOENT) && filepath.Dir(dir) != dir {
		return ownerOfNearest(filepath.Dir(dir))
	}
	if err != nil {
		return -1
	}
	return int(stat.Uid)
}

func isOurDir(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) == os.Geteuid()
}
