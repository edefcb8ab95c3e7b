//go:build unix

package cli

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// mayCreateIn reports whether we can write in a directory or, if it is missing, make it.
func mayCreateIn(dir string) bool {
	err := unix.Access(dir, unix.W_OK|unix.X_OK)
	if errors.Is(err, unix.ENOENT) && filepath.Dir(dir) != dir {
		return mayCreateIn(filepath.Dir(dir))
	}
	return err == nil
}

func isOurDir(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) == os.Geteuid()
}
