package fsys

import "golang.org/x/sys/unix"

// DropCached tells the system that a part of an open file will not be read again, so that
// the memory which caches it can serve what is written next. It is only advice.
func DropCached(file Reader, offset, length int64) {
	holder, hasDescriptor := file.(Descriptor)
	if !hasDescriptor {
		return
	}
	fd, release := holder.Borrow()
	defer release()
	if fd >= 0 {
		_ = unix.Fadvise(fd, offset, length, unix.FADV_DONTNEED)
	}
}
