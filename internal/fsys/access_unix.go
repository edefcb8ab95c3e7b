//go:build unix

package fsys

import (
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

func hasSetgid(dir Dir) (has bool) {
	withMode(dir, func(_ int, mode uint32) { has = mode&unix.S_ISGID != 0 })
	return has
}

// addSetgid does what it can: the system drops the bit for a user who is not in the group.
func addSetgid(dir WriteDir) {
	withMode(dir, func(fd int, mode uint32) { _ = unix.Fchmod(fd, mode&0o7777|unix.S_ISGID) })
}

// CopySetID gives a complete copy the permissions, with the setuid and setgid bits of its
// original. It reports whether it did: most files have neither bit.
func CopySetID(original Reader, copied Writer, perm fs.FileMode) (isSet bool) {
	var setID uint32
	withMode(original, func(_ int, mode uint32) { setID = mode & (unix.S_ISUID | unix.S_ISGID) })
	if setID != 0 {
		withMode(copied, func(fd int, _ uint32) { isSet = unix.Fchmod(fd, uint32(perm.Perm())|setID) == nil })
	}
	return isSet
}

// withMode calls use only for a handle of the disk.
func withMode(handle io.Closer, use func(fd int, mode uint32)) {
	holder, ok := handle.(Descriptor)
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
