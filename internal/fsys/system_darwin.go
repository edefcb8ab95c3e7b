package fsys

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func changeTime(s *syscall.Stat_t) time.Time { return time.Unix(s.Ctimespec.Unix()) }

// traitsOf goes by the volume's type, since the planner may not write to find out.
func traitsOf(fd uintptr) Traits {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(fd), &volume) != nil {
		return Traits{}
	}
	switch unix.ByteSliceToString(volume.Fstypename[:]) {
	case "msdos":
		return fatTraits
	case "exfat":
		return exfatTraits
	}
	return Traits{}
}
