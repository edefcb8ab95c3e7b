package disk

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

// This file finds out which row of volumeTypes a volume belongs to.

// typesByMagic names the numbers that statfs gives.
var typesByMagic = map[uint32]string{
	unix.EXT4_SUPER_MAGIC: "ext4", unix.XFS_SUPER_MAGIC: "xfs", unix.BTRFS_SUPER_MAGIC: "btrfs",
	unix.F2FS_SUPER_MAGIC: "f2fs", unix.BCACHEFS_SUPER_MAGIC: "bcachefs", unix.NILFS_SUPER_MAGIC: "nilfs2",
	0x3153464a: "jfs", 0x2fc12fc1: "zfs", 0x7366746e: "ntfs3", 0x0bd00bd0: "lustre",
	unix.TMPFS_MAGIC: "tmpfs", unix.RAMFS_MAGIC: "ramfs", unix.OVERLAYFS_SUPER_MAGIC: "overlay",
	unix.NFS_SUPER_MAGIC: "nfs", unix.CEPH_SUPER_MAGIC: "ceph", unix.FUSE_SUPER_MAGIC: "fuse",
	unix.SQUASHFS_MAGIC: "squashfs", unix.EROFS_SUPER_MAGIC_V1: "erofs", unix.CRAMFS_MAGIC: "cramfs",
	unix.ISOFS_SUPER_MAGIC: "iso9660", unix.MSDOS_SUPER_MAGIC: "vfat", unix.EXFAT_SUPER_MAGIC: "exfat",
}

// volumeFacts is what the kernel says of a directory's volume.
type volumeFacts struct {
	// reported is the type that statfs gives, which may be that of a volume behind this one.
	reported string
	fsid     unix.Fsid
	device   uint64
	// mount is zero before Linux 5.8. Before 6.8, a later mount may get the same number.
	mount         uint64
	mountIsUnique bool
}

// VolumeOf describes the volume of an open directory.
func VolumeOf(fd uintptr) fsys.VolumeCaps {
	dir := int(fd)
	facts, perm, err := askVolume(dir)
	if err != nil {
		return fsys.VolumeCaps{}
	}
	caps := facts.cachedCaps(dir)
	switch {
	case caps.IDs == fsys.IDsLayered && !keepsNumbers(dir):
		caps.IDs = fsys.IDsUnsure
	case facts.reported == "fuse" && caps.FixedModes:
		// NTFS can store modes. Where it does not, it shows every directory as open to all.
		caps.FixedModes = perm == 0o777
	}
	return caps
}

// askVolume also returns the directory's permissions.
func askVolume(dir int) (facts volumeFacts, perm uint32, err error) {
	var volume unix.Statfs_t
	if err := retryCall(func() error { return unix.Fstatfs(dir, &volume) }); err != nil {
		return facts, 0, err
	}
	facts.reported = typesByMagic[uint32(volume.Type)] // It is signed, and only as wide as the machine.
	facts.fsid = volume.Fsid

	var extended unix.Statx_t
	if unix.Statx(dir, "", unix.AT_EMPTY_PATH, unix.STATX_MODE|unix.STATX_MNT_ID_UNIQUE, &extended) == nil {
		facts.device = unix.Mkdev(extended.Dev_major, extended.Dev_minor)
		facts.mount = extended.Mnt_id
		facts.mountIsUnique = extended.Mask&unix.STATX_MNT_ID_UNIQUE != 0
		return facts, uint32(extended.Mode) & 0o777, nil
	}
	var stat unix.Stat_t
	err = retryCall(func() error { return unix.Fstat(dir, &stat) })
	facts.device = wide(stat.Dev)
	return facts, stat.Mode & 0o777, err
}

// knownVolumes spares each run of a long-lived program a reading of the mount table.
var knownVolumes struct {
	sync.Mutex
	caps map[volumeFacts]fsys.VolumeCaps
}

const maxKnownVolumes = 256

// cachedCaps is caps, remembered if no later mount can show the same facts.
func (f volumeFacts) cachedCaps(dir int) fsys.VolumeCaps {
	// The ID of a FUSE mount is zero, and that of a stick only repeats its device's number.
	hasOwnID := f.fsid != unix.Fsid{} && unix.Major(f.device) == 0
	if !f.mountIsUnique && !hasOwnID {
		return f.caps(dir)
	}
	knownVolumes.Lock()
	caps, isKnown := knownVolumes.caps[f]
	knownVolumes.Unlock()
	if isKnown {
		return caps
	}
	caps = f.caps(dir)
	knownVolumes.Lock()
	defer knownVolumes.Unlock()
	if knownVolumes.caps == nil || len(knownVolumes.caps) == maxKnownVolumes {
		knownVolumes.caps = map[volumeFacts]fsys.VolumeCaps{}
	}
	knownVolumes.caps[f] = caps
	return caps
}

// caps describes the volume as a whole. The directory is any of its own.
func (f volumeFacts) caps(dir int) fsys.VolumeCaps {
	var caps fsys.VolumeCaps
	if unix.Major(f.device) != 0 {
		caps = f.capsOnDevice()
	} else {
		caps = f.capsByMountTable(readMountTable())
	}
	caps.Mount = f.mount
	caps.SyncsWhole = caps.SyncsWhole && f.mount != 0 // Both the number and the errors came with Linux 5.8.
	caps.FineStamps = caps.FineStamps && hasFineStamps()
	caps.Identity = f.identity(dir, &caps)
	return caps
}

// capsOnDevice describes a volume on a block device, which is of the type that it reports.
func (f volumeFacts) capsOnDevice() fsys.VolumeCaps {
	if f.reported == "fuse" {
		return volumeTypes["fuseblk"]
	}
	return volumeTypes[f.reported]
}

// capsByMountTable describes a volume with no block device, which may not be what it
// reports: a virtual machine's shared folder gives the type of the host's volume.
// The table is nil without /proc.
func (f volumeFacts) capsByMountTable(table mountTable) fsys.VolumeCaps {
	reported := volumeTypes[f.reported]
	mount, isListed := table.find(f.device)
	switch {
	case f.reported == "fuse" && mount.isBindfs():
		return bindfsCaps(mount, table)
	case f.reported == "fuse":
		return volumeTypes[mount.volumeType]
	case f.reported == "overlay" && cmp.Or(mount.volumeType, "overlay") == "overlay":
		if liesInMemory(cmp.Or(mount.point, "/")) {
			reported.Maps = fsys.MapsHidden
		}
		return reported
	case mount.volumeType == f.reported:
		return reported
	case !isListed && table != nil && (f.reported == "btrfs" || f.reported == "bcachefs"):
		return reported // A subvolume has a device number of its own.
	}
	return seenThroughAView(reported)
}

// seenThroughAView returns what still holds of a volume that another one passes on:
// what it stores, but not its IDs, its leases or its flushes.
func seenThroughAView(behind fsys.VolumeCaps) fsys.VolumeCaps {
	view := fsys.VolumeCaps{ChangeTime: behind.ChangeTime, FixedModes: behind.FixedModes, TimeStep: behind.TimeStep}
	if behind.Maps == fsys.MapsHidden {
		view.Maps = fsys.MapsHidden
	}
	if behind.IDs == fsys.IDsNone {
		view.IDs = fsys.IDsNone
	}
	return view
}

// liesInMemory reports whether the overlay at a mount point has its top layer on tmpfs
// or ramfs. A container cannot reach that layer, so this goes by what shows through:
// no blocks are held back, and a directory takes none and counts 20 bytes an entry.
// A wrong yes costs only time.
func liesInMemory(mountPoint string) bool {
	const entrySize = 20
	var volume unix.Statfs_t
	var top unix.Stat_t
	if unix.Statfs(mountPoint, &volume) != nil || unix.Stat(mountPoint, &top) != nil {
		return false
	}
	return volume.Bfree == volume.Bavail && top.Blocks == 0 && top.Size%entrySize == 0
}

// hasFineStamps reports whether the kernel is Linux 6.13 or later.
var hasFineStamps = sync.OnceValue(func() bool {
	var system unix.Utsname
	if unix.Uname(&system) != nil {
		return false
	}
	var major, minor int
	_, err := fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	return err == nil && (major > 6 || (major == 6 && minor >= 13))
})

// identity returns VolumeCaps.Identity, which comes of the number that formatting gave the volume.
func (f volumeFacts) identity(dir int, caps *fsys.VolumeCaps) uint64 {
	hasDevice := unix.Major(f.device) != 0
	if !hasDevice && caps.IDs != fsys.IDsStable {
		return 0
	}
	switch f.reported {
	case "ext4", "btrfs", "bcachefs", "zfs":
		return uint64(uint32(f.fsid.Val[0]))<<32 | uint64(uint32(f.fsid.Val[1]))
	case "xfs":
		const getGeometry, uuidAt = 0x80705864, 64 // XFS_IOC_FSGEOMETRY_V1
		var geometry [112]byte
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(dir), getGeometry, uintptr(unsafe.Pointer(&geometry)))
		if errno == 0 {
			return hashOf(geometry[uuidAt:][:16])
		}
	case "vfat":
		const getVolumeID = 0x80047213 // FAT_IOCTL_GET_VOLUME_ID
		if serial, err := unix.IoctlGetUint32(dir, getVolumeID); err == nil {
			return uint64(serial)
		}
	}
	if !hasDevice {
		return 0
	}
	return identityByUdev("/dev/disk/by-uuid", f.device)
}

// identityByUdev looks for a device among links that are named after their volumes.
func identityByUdev(linksDir string, device uint64) uint64 {
	links, _ := os.ReadDir(linksDir) // A container has none.
	for _, link := range links {
		var stat unix.Stat_t
		if unix.Stat(linksDir+"/"+link.Name(), &stat) == nil && wide(stat.Rdev) == device {
			return hashOf([]byte(link.Name()))
		}
	}
	return 0
}

func hashOf(data []byte) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(data)
	return hash.Sum64()
}

// keepsNumbers reports whether an overlayfs keeps its directories' inode numbers.
// With layers on several volumes it may make them up anew, and then a directory's
// listing has another number for "." than stat has.
func keepsNumbers(dir int) bool {
	fd, err := unix.Openat(dir, ".", unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	var self unix.Stat_t
	var buffer [4 << 10]byte
	for err = unix.Fstat(fd, &self); err == nil; {
		var n int
		n, err = unix.Getdents(fd, buffer[:])
		if n <= 0 {
			break
		}
		for entry := range dirents(buffer[:n]) {
			if string(entry.name) == "." {
				return entry.inode == self.Ino
			}
		}
	}
	return false
}
