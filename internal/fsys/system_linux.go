package fsys

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

func changeTime(s *syscall.Stat_t) time.Time { return time.Unix(s.Ctim.Unix()) }

// volumeOf goes by the volume's type, since the planner may not write to find out.
func volumeOf(fd uintptr) VolumeCaps {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(fd), &volume) != nil {
		return VolumeCaps{}
	}
	switch volume.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic:
		return VolumeCaps{IDs: IDsStable}
	case unix.OVERLAYFS_SUPER_MAGIC:
		return VolumeCaps{IDs: IDsLayered}
	case unix.MSDOS_SUPER_MAGIC:
		return fatCaps
	case unix.EXFAT_SUPER_MAGIC:
		return exfatCaps
	case unix.FUSE_SUPER_MAGIC:
		// FUSE on a block device is, in practice, exFAT or NTFS.
		var stat unix.Stat_t
		if unix.Fstat(int(fd), &stat) == nil && unix.Major(wide(stat.Dev)) != 0 {
			return VolumeCaps{IDs: IDsNone, FixedModes: true, TimeStep: time.Second}
		}
	}
	return VolumeCaps{}
}
