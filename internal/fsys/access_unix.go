//go:build unix

package fsys

import "golang.org/x/sys/unix"

func hasSetgid(dir Dir) (has bool) {
	withMode(dir, func(_ int, mode uint32) { has = mode&unix.S_ISGID != 0 })
	return has
}

// addSetgid does what it can: the system drops the bit for a user who is not in the group.
func addSetgid(dir WriteDir) {
	withMode(dir, func(fd int, mode uint32) { _ = unix.Fchmod(fd, mode&0o7777|unix.S_ISGID) })
}

// withMode calls use only for a directory of the disk.
func withMode(dir Dir, use func(fd int, mode uint32)) {
	holder, ok := dir.(Descriptor)
	if !ok {
		return
	}
	fd, release := holder.Borrow()
	defer release()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) == nil {
		use(fd, uint32(stat.Mode)) //nolint:unconvert,nolintlint // Its width depends on the system.
	}
}
