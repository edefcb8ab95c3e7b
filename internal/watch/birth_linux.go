package watch

import "golang.org/x/sys/unix"

// birthTime tells a directory from a removed one whose inode number it was given, as
// happens at once on ext4 and XFS. It is zero where the volume does not say.
func birthTime(path string) uint64 {
	var info unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &info)
	return uint64(info.Btime.Sec)*1e9 + uint64(info.Btime.Nsec)
}
