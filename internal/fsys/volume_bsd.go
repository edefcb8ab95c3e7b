//go:build darwin || freebsd

package fsys

import (
	"time"

	"golang.org/x/sys/unix"
)

// volumeOf goes by the volume's type, since the planner may not write to find out.
func volumeOf(fd uintptr) VolumeCaps {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(fd), &volume) != nil {
		return VolumeCaps{}
	}
	switch unix.ByteSliceToString(volume.Fstypename[:]) {
	case "apfs", "hfs", "ufs", "zfs", "tmpfs":
		return VolumeCaps{IDs: IDsStable}
	case "msdos", "msdosfs":
		return fatCaps(2 * time.Second)
	case "exfat":
		return fatCaps(10 * time.Millisecond)
	}
	return VolumeCaps{}
}
