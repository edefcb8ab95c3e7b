package fsys

import (
	"io/fs"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls made for every file are spelt out here, because the wrappers in
// x/sys copy each name to the heap to end it with a NUL.

// cName is room on the stack for a name as the kernel takes it.
type cName [256]byte

// of returns the name with a NUL after it. Some volumes allow longer ones, as
// they count characters and not bytes.
func (c *cName) of(name string) unsafe.Pointer {
	if len(name) >= len(c) {
		return unsafe.Pointer(unsafe.StringData(name + "\x00"))
	}
	copy(c[:], name)
	return unsafe.Pointer(c)
}

// openAt never follows a link.
func openAt(dir int, name string, flags int, perm fs.FileMode) (int, error) {
	var c cName
	flags |= unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_LARGEFILE
	return retry(func() (int, error) {
		return result(syscall.Syscall6(unix.SYS_OPENAT, uintptr(dir), uintptr(c.of(name)), uintptr(flags), uintptr(perm), 0, 0))
	})
}

func unlinkAt(dir int, name string, flags int) error {
	var c cName
	_, err := retry(func() (int, error) {
		return result(syscall.Syscall(unix.SYS_UNLINKAT, uintptr(dir), uintptr(c.of(name)), uintptr(flags)))
	})
	return err
}

func setModified(fd int, modified time.Time) error {
	spec, err := unix.TimeToTimespec(modified)
	if err != nil {
		return err
	}
	times := [2]unix.Timespec{{Nsec: unix.UTIME_OMIT}, spec}
	_, err = retry(func() (int, error) {
		return result(syscall.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0))
	})
	return err
}

const statFlags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT

// Stat prefers statx, which also tells a bind mount.
func (d *nativeDir) Stat(name string) (info Info, err error) {
	var c cName
	var s unix.Statx_t
	errno := unix.EINTR
	for errno == unix.EINTR && !d.fs.noStatx.Load() {
		_, _, errno = syscall.Syscall6(unix.SYS_STATX, uintptr(d.fd), uintptr(c.of(name)), statFlags, unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&s)), 0)
	}
	switch errno {
	case 0:
	case unix.EINTR, unix.ENOSYS, unix.EPERM:
		d.fs.noStatx.Store(true)
		var old unix.Stat_t
		err = retryCall(func() error { return unix.Fstatat(d.fd, name, &old, statFlags) })
		return d.fs.describe(&old), err
	default:
		return info, errno
	}
	info.Type, info.Perm, info.Size = typeOfMode(uint32(s.Mode)), fs.FileMode(s.Mode).Perm(), int64(s.Size)
	info.ID = ID{Device: unix.Mkdev(s.Dev_major, s.Dev_minor), Inode: s.Ino}
	info.Modified, info.Changed = time.Unix(s.Mtime.Sec, int64(s.Mtime.Nsec)), time.Unix(s.Ctime.Sec, int64(s.Ctime.Nsec))
	info.Mount = s.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	info.setInodeFacts(uint64(s.Nlink), int64(s.Blocks), s.Uid, s.Gid, d.fs.user)
	return info, nil
}

func (n *native) fstat(fd int) (Info, error) {
	var s unix.Stat_t
	err := retryCall(func() error { return unix.Fstat(fd, &s) })
	return n.describe(&s), err
}

func (n *native) describe(s *unix.Stat_t) (info Info) {
	info.Type, info.Perm, info.Size = typeOfMode(s.Mode), fs.FileMode(s.Mode).Perm(), s.Size
	info.ID = ID{Device: wide(s.Dev), Inode: s.Ino}
	info.Modified, info.Changed = time.Unix(s.Mtim.Unix()), time.Unix(s.Ctim.Unix())
	info.setInodeFacts(wide(s.Nlink), s.Blocks, s.Uid, s.Gid, n.user)
	return info
}

func typeOfMode(mode uint32) Type {
	switch mode & unix.S_IFMT {
	case 0:
		return Missing
	case unix.S_IFREG:
		return File
	case unix.S_IFDIR:
		return Directory
	case unix.S_IFLNK:
		return Symlink
	}
	return Other
}

func flushDir(fd int) error {
	return tolerateUnflushable(retryCall(func() error { return unix.Fsync(fd) }))
}

func result(value, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(value), nil
}

// retry repeats a call that a signal interrupted.
func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); err != unix.EINTR { //nolint:errorlint // The calls return a bare Errno.
			return n, err
		}
	}
}

func retryCall(call func() error) error {
	_, err := retry(func() (int, error) { return 0, call() })
	return err
}
