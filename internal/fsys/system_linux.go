package fsys

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func changeTime(s *syscall.Stat_t) time.Time { return time.Unix(s.Ctim.Unix()) }

// volumeOf goes by the volume's type, since the planner may not write to find out.
func volumeOf(fd uintptr) VolumeCaps {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(fd), &volume) != nil {
		return VolumeCaps{}
	}
	switch volume.Type {
	case unix.MSDOS_SUPER_MAGIC:
		return fatCaps
	case unix.EXFAT_SUPER_MAGIC:
		return exfatCaps
	case unix.FUSE_SUPER_MAGIC:
		// FUSE on a block device is, in practice, exFAT or NTFS.
		var stat unix.Stat_t
		if unix.Fstat(int(fd), &stat) == nil && unix.Major(wide(stat.Dev)) != 0 {
			return VolumeCaps{FixedModes: true, TimeStep: time.Second}
		}
	}
	return VolumeCaps{}
}
