//go:build unix

package disk

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// volumeTypes is all that is known of each type of volume, by the names that the systems
// give it. The planner may not write to find out more. A type that is not here gets the
// zero VolumeCaps, which is safe on any volume: sshfs, rclone's mounts, SMB, 9p.
var volumeTypes = map[string]fsys.VolumeCaps{
	// Local volumes.
	"ext4":     mainstream,
	"xfs":      mainstream,
	"btrfs":    mainstream,
	"f2fs":     {IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsLeased, SyncsWhole: true},
	"bcachefs": local,
	"jfs":      local,
	"nilfs2":   local,
	"zfs":      local,
	"apfs":     local,
	"hfs":      local,
	"ufs":      local,
	"ffs":      local,
	"ext2fs":   local,
	"hammer2":  local,
	"ntfs3":    {ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsLeased},

	// Volumes in memory.
	"tmpfs": {IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsHidden, SyncsWhole: true},
	"ramfs": {IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsHidden, SyncsWhole: true},

	// Overlays. Flushing one whole reports no error of the volume under it.
	"overlay":             {IDs: fsys.IDsLayered, ChangeTime: fsys.ChangeTimeKept, Overlay: true},
	"fuse.fuse-overlayfs": {ChangeTime: fsys.ChangeTimeKept, Overlay: true},

	// Volumes that pass on the times of another.
	"nfs":            passedOn,
	"ceph":           passedOn,
	"lustre":         passedOn,
	"virtiofs":       passedOn,
	"fuse.gocryptfs": passedOn,

	// Images, whose times may all be pinned.
	"squashfs": image,
	"erofs":    image,
	"cramfs":   image,
	"iso9660":  image,
	"cd9660":   image,
	"hsfs":     image,

	// Removable drives.
	"vfat":    fsys.FATCaps(2 * time.Second),
	"msdos":   fsys.FATCaps(2 * time.Second),
	"msdosfs": fsys.FATCaps(2 * time.Second),
	"pcfs":    fsys.FATCaps(2 * time.Second),
	"exfat":   fsys.FATCaps(10 * time.Millisecond),
	// FUSE on a block device is, in practice, exFAT or NTFS. Only NTFS has a change time.
	"fuseblk": {IDs: fsys.IDsNone, Maps: fsys.MapsLeased, FixedModes: true, TimeStep: time.Second},
}

var (
	local      = fsys.VolumeCaps{IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsLeased}
	mainstream = fsys.VolumeCaps{IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsLeased, SyncsWhole: true, FineStamps: true}
	passedOn   = fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept}
	image      = fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeNone, Maps: fsys.MapsNone}
)
