package disk

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// x/sys lacks these calls on Solaris, where /proc gives an open directory a path.

func pathIn(dir int, name string) string { return "/proc/self/fd/" + strconv.Itoa(dir) + "/" + name }

func readlinkat(dir int, name string, buffer []byte) (int, error) {
	n, err := unix.Readlink(pathIn(dir, name), buffer)
	if errors.Is(err, unix.ENOENT) && unix.Stat(pathIn(dir, "."), new(unix.Stat_t)) != nil {
		return 0, errors.ErrUnsupported // It is /proc that is missing, and not the link.
	}
	return n, err
}

func symlinkat(target string, dir int, name string) error {
	return unix.Symlink(target, pathIn(dir, name))
}

// linkat declines, because link(2) may follow a symbolic link here. Its callers do without.
func linkat(int, string, int, string) error { return errors.ErrUnsupported }
