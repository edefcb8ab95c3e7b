package disk

import "golang.org/x/sys/unix"

func blocksAt(path string) (total, available, size int64, err error) {
	var volume unix.Statfs_t
	err = unix.Statfs(path, &volume)
	return int64(volume.Blocks), int64(volume.Bavail), int64(volume.Frsize), err //nolint:unconvert,nolintlint // The widths depend on the machine.
}
