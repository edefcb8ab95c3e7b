//go:build darwin || freebsd

package disk

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

func VolumeOf(fd uintptr) fsys.VolumeCaps {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(fd), &volume) != nil {
		return fsys.VolumeCaps{}
	}
	switch unix.ByteSliceToString(volume.Fstypename[:]) {
	case "apfs", "hfs", "ufs", "zfs":
		return fsys.VolumeCaps{IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept}
	case "tmpfs":
		return fsys.VolumeCaps{IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsHidden}
	case "nfs":
		return fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept}
	case "cd9660":
		return fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeNone}
	case "msdos", "msdosfs":
		return fsys.FATCaps(2 * time.Second)
	case "exfat":
		return fsys.FATCaps(10 * time.Millisecond)
	}
	return fsys.VolumeCaps{}
}
