package disk

import "golang.org/x/sys/unix"

func blocksAt(path string) (total, available, size int64, err error) {
	var volume unix.Statvfs_t
	err = unix.Statvfs(path, &volume)
	return int64(volume.Blocks), int64(volume.Bavail), int64(volume.Frsize), err //nolint:unconvert,nolintlint // The widths depend on the machine.
}

// volumeType returns the system's name for the type of a directory's volume, or "".
func volumeType(dir int) string {
	var volume unix.Statvfs_t
	if unix.Fstatvfs(dir, &volume) != nil {
		return ""
	}
	var name []byte
	for _, c := range volume.Basetype {
		name = append(name, byte(c))
	}
	return unix.ByteSliceToString(name)
}
