package fsys

import "time"

// VolumeCaps says what a volume stores, and how far its inode numbers can be
// trusted. The zero value suits a volume of which nothing is known.
type VolumeCaps struct {
	IDs        IDKind
	ChangeTime ChangeTimeKind
	// HidesMappedWrites: a write through a memory map may move no time at all, as on tmpfs.
	HidesMappedWrites bool
	// FixedModes: permissions are not stored.
	FixedModes bool
	// ReadOnlyFlag: of a file's permissions, whether its owner may write is stored all the same.
	ReadOnlyFlag bool
	// TimeStep, unless zero, is the precision of times on a volume that keeps no ctime.
	TimeStep time.Duration
	// Mount tells this mount of the volume from others since the boot, where the system can.
	Mount uint64
}

// WritebackTime is the age by which a system has written changed data to its device.
// Linux takes about 35 seconds, unless the device is slow or it is saving power.
const WritebackTime = 10 * time.Minute

// ChangeTimeKind says whether a volume keeps a change time, which no writer can set back.
type ChangeTimeKind uint8

const (
	// ChangeTimeUnsure may only repeat the modification time, as on sshfs and rclone's mounts.
	ChangeTimeUnsure ChangeTimeKind = iota
	// ChangeTimeNone is made up: FAT, and images such as squashfs.
	ChangeTimeNone
	ChangeTimeKept
)

func (v *VolumeCaps) HasChangeTime(file *Info) bool {
	if v.ChangeTime == ChangeTimeUnsure {
		return !file.Changed.IsZero() && !file.Changed.Equal(file.Modified)
	}
	return v.ChangeTime == ChangeTimeKept
}

func (v *VolumeCaps) ShowsWrites(file *Info) bool {
	return v.HasChangeTime(file) && !v.HidesMappedWrites
}

// CanSyncWhole reports whether a VolumeSyncer can be trusted here. FUSE ignores the call,
// and Linux reports its errors only from 5.8 on, as it does the mount.
func (v *VolumeCaps) CanSyncWhole() bool { return v.IDs.Unique() && v.Mount != 0 }

// FATCaps describes FAT and exFAT, whose drivers differ in how finely they store times.
func FATCaps(step time.Duration) VolumeCaps {
	return VolumeCaps{IDs: IDsNone, ChangeTime: ChangeTimeNone, FixedModes: true, TimeStep: step}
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

// StepOf returns the coarsest precision in use that a time could have been stored with.
func StepOf(t time.Time) time.Duration {
	fraction := time.Duration(t.Nanosecond())
	for _, step := range [...]time.Duration{time.Second, 10 * time.Millisecond, time.Millisecond, time.Microsecond, 100} {
		if fraction%step == 0 {
			return step
		}
	}
	return time.Nanosecond
}
