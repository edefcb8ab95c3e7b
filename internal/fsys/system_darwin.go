package fsys

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func changeTime(s *syscall.Stat_t) time.Time { return time.Unix(s.Ctimespec.Unix()) }

// volumeOf goes by the volume's type, since the planner may not write to find out.
func volumeOf(fd uintptr) VolumeCaps {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(fd), &volume) != nil {
		return VolumeCaps{}
	}
	switch unix.ByteSliceToString(volume.Fstypename[:]) {
	case "apfs", "hfs":
		return VolumeCaps{IDs: IDsStable}
	case "msdos":
		return fatCaps
	case "exfat":
		return exfatCaps
	}
	return VolumeCaps{}
}
