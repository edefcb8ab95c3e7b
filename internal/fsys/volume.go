package fsys

import (
	"slices"
	"strings"
	"time"
)

// CoarsestStep is the most by which a volume rounds a time.
const CoarsestStep = 2 * time.Second

// VolumeCaps says what a volume stores, and how far its times and inode numbers can
// be trusted. The zero value suits a volume of which nothing is known.
type VolumeCaps struct {
	IDs        IDKind
	ChangeTime ChangeTimeKind
	Maps       MapKind
	// FixedModes: permissions are not stored.
	FixedModes bool
	// ReadOnlyFlag: of a file's permissions, whether its owner may write is stored all the same.
	ReadOnlyFlag bool
	// FineStamps: once a file has been looked at, its next change gets a new change
	// time, even within the same tick of the clock.
	FineStamps bool
	// SyncsWhole: a VolumeSyncer flushes all that was written here, and reports the errors.
	SyncsWhole bool
	// Overlay: it is an overlay filesystem, as a container's own files are.
	Overlay bool
	// TimeStep, unless zero, is the precision of times on a volume that keeps no ctime.
	TimeStep time.Duration
	// Mount tells this mount of the volume from others since the boot, where the system can.
	Mount uint64
	// Identity tells two drives apart that take turns at one mount point. It is the
	// same for one drive across mounts and boots, or zero where it cannot be known.
	Identity uint64
}

// FATCaps describes FAT and exFAT, whose drivers differ in how finely they store times.
func FATCaps(step time.Duration) VolumeCaps {
	return VolumeCaps{IDs: IDsNone, ChangeTime: ChangeTimeNone, Maps: MapsLeased, FixedModes: true, TimeStep: step}
}

// IDKind says what the IDs of a volume prove.
type IDKind uint8

const (
	// IDsUnsure may repeat or change, and the volume may be a view of another:
	// FUSE, network mounts and most of afero.
	IDsUnsure IDKind = iota
	// IDsNone are made up anew whenever a file is looked at after a while: FAT.
	IDsNone
	// IDsLayered tell the volume's own entries apart, but it shows directories
	// of other volumes under new ones: overlayfs.
	IDsLayered
	// IDsStable are unique and lasting, and no other stable volume shows the same entry.
	IDsStable
)

// Unique reports whether two entries of the volume are one exactly if their IDs are equal.
func (k IDKind) Unique() bool { return k >= IDsLayered }

// Replaced reports whether a directory's name has come to lead to another one.
// Where inode numbers change by themselves, only another device shows that.
func (k IDKind) Replaced(was, now ID) bool {
	if k.Unique() {
		return was != now
	}
	return was.Device != now.Device
}

// ChangeTimeKind says whether a volume keeps a change time, which no writer can set back.
type ChangeTimeKind uint8

const (
	// ChangeTimeUnsure may only repeat the modification time, as on sshfs and rclone's mounts.
	ChangeTimeUnsure ChangeTimeKind = iota
	// ChangeTimeNone is made up: FAT, and images such as squashfs.
	ChangeTimeNone
	// ChangeTimeKept moves with every change.
	ChangeTimeKept
)

// MapKind says how a volume shows writes through a memory map. Such a write moves
// a file's times at most when it is the first since its page was written back.
type MapKind uint8

const (
	// MapsUnsure means that nothing tells whether a file is mapped. An overlay grants a lease
	// on one that is, and a network mount knows only of this machine.
	MapsUnsure MapKind = iota
	// MapsLeased means that a lease is refused while anyone has the file open or mapped for writing.
	MapsLeased
	// MapsLeasedBehind means that the volume is a view of one with MapsLeased, and a Reader may be a View.
	MapsLeasedBehind
	// MapsHidden means that pages are never written back, so a write may move no time at all, as on tmpfs.
	MapsHidden
	// MapsNone means that no file can be mapped for writing, as in an archive.
	MapsNone
)

// systemFolders are what systems keep at the top of a volume, beside Linux's ".Trash-UID".
var systemFolders = []string{
	"lost+found",
	".Spotlight-V100", ".Trashes", ".TemporaryItems", ".DocumentRevisions-V100", ".fseventsd",
	"System Volume Information", "$RECYCLE.BIN",
}

// IsSystemFolder reports whether a name, at the top of a volume, is one of a system's own.
func IsSystemFolder(name string) bool {
	return slices.Contains(systemFolders, name) || strings.HasPrefix(name, ".Trash-")
}

// HasSystemFolders reports whether a ref is the top of a volume, and has a system's
// own folder among these entries.
func (c *Cursor) HasSystemFolders(ref *DirRef, entries []Entry) bool {
	if !slices.ContainsFunc(entries, func(e Entry) bool { return IsSystemFolder(e.Name) }) {
		return false
	}
	self, selfErr := c.Stat(ref, ".")
	above, aboveErr := c.Stat(ref, "..")
	isOnDisk := selfErr == nil && aboveErr == nil && !self.Changed.IsZero()
	return isOnDisk && (self.ID.Device != above.ID.Device || self.ID == above.ID)
}
