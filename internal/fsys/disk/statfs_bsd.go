//go:build darwin || freebsd || dragonfly

package disk

import "golang.org/x/sys/unix"

func blocksAt(path string) (total, available, size int64, err error) {
	var volume unix.Statfs_t
	err = unix.Statfs(path, &volume)
	return int64(volume.Blocks), int64(volume.Bavail), int64(volume.Bsize), err //nolint:unconvert,nolintlint // The widths depend on the machine.
}

// volumeType returns the system's name for the type of a directory's volume, or "".
func volumeType(dir int) string {
	var volume unix.Statfs_t
	if unix.Fstatfs(dir, &volume) != nil {
		return ""
	}
	return unix.ByteSliceToString(volume.Fstypename[:])
}
