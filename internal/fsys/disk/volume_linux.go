package disk

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

const zfsMagic = 0x2fc12fc1

// VolumeOf goes by the volume's type, since the planner may not write to find out.
func VolumeOf(fd uintptr) fsys.VolumeCaps {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(fd), &volume) != nil {
		return fsys.VolumeCaps{}
	}
	switch uint32(volume.Type) { // It is signed, and only as wide as the machine.
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic:
		return fsys.VolumeCaps{IDs: fsys.IDsStable}
	case unix.OVERLAYFS_SUPER_MAGIC:
		return fsys.VolumeCaps{IDs: fsys.IDsLayered}
	case unix.MSDOS_SUPER_MAGIC:
		return fsys.FATCaps(2 * time.Second)
	case unix.EXFAT_SUPER_MAGIC:
		return fsys.FATCaps(10 * time.Millisecond)
	case unix.FUSE_SUPER_MAGIC:
		// FUSE on a block device is, in practice, exFAT or NTFS.
		var stat unix.Stat_t
		err := unix.Fstat(int(fd), &stat)
		if err == nil && unix.Major(wide(stat.Dev)) != 0 {
			return fsys.FATCaps(time.Second)
		}
	}
	return fsys.VolumeCaps{}
}
