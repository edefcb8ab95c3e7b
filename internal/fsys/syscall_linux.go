package fsys

import (
	"io/fs"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls made for every file are spelt out here, because the wrappers in
// x/sys copy each name to the heap to end it with a NUL.

// cName is a name as the kernel takes it. Some volumes allow 255 characters of
// several bytes each.
type cName [1024]byte

func (c *cName) set(name string) error {
	if len(name) >= len(c) {
		return unix.ENAMETOOLONG
	}
	copy(c[:], name)
	return nil
}

// openAt never follows a link.
func openAt(dir int, name string, flags int, perm fs.FileMode) (int, error) {
	var c cName
	if err := c.set(name); err != nil {
		return -1, err
	}
	flags |= unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_LARGEFILE
	return retry(func() (int, error) {
		return result(unix.Syscall6(unix.SYS_OPENAT, uintptr(dir), uintptr(unsafe.Pointer(&c)), uintptr(flags), uintptr(perm), 0, 0))
	})
}

func unlinkAt(dir int, name string, flags int) error {
	var c cName
	if err := c.set(name); err != nil {
		return err
	}
	_, err := retry(func() (int, error) {
		return result(unix.Syscall(unix.SYS_UNLINKAT, uintptr(dir), uintptr(unsafe.Pointer(&c)), uintptr(flags)))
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
		return result(unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0))
	})
	return err
}

const statFlags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT | unix.AT_EMPTY_PATH

// stat describes a name in a directory or, for "", the descriptor itself. It
// prefers statx, which also tells a bind mount.
func (n *native) stat(fd int, name string) (Info, error) {
	if n.noStatx.Load() {
		return n.statTheOldWay(fd, name)
	}
	var c cName
	if err := c.set(name); err != nil {
		return Info{}, err
	}
	var s unix.Statx_t
	_, err := retry(func() (int, error) {
		return result(unix.Syscall6(unix.SYS_STATX, uintptr(fd), uintptr(unsafe.Pointer(&c)), statFlags, unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&s)), 0))
	})
	if err != nil && Unsupported(err) {
		n.noStatx.Store(true)
		return n.statTheOldWay(fd, name)
	}
	if err != nil {
		return Info{}, err
	}
	info := Info{
		Type:     typeOfMode(uint32(s.Mode)),
		Perm:     fs.FileMode(s.Mode).Perm(),
		Size:     int64(s.Size),
		ID:       ID{Device: unix.Mkdev(s.Dev_major, s.Dev_minor), Inode: s.Ino},
		Modified: time.Unix(s.Mtime.Sec, int64(s.Mtime.Nsec)),
		Changed:  time.Unix(s.Ctime.Sec, int64(s.Ctime.Nsec)),
		Mount:    s.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
	}
	info.setInodeFacts(uint64(s.Nlink), int64(s.Blocks), s.Uid, n.user)
	return info, nil
}

func (n *native) statTheOldWay(fd int, name string) (Info, error) {
	var s unix.Stat_t
	if err := retryCall(func() error { return unix.Fstatat(fd, name, &s, statFlags) }); err != nil {
		return Info{}, err
	}
	info := Info{
		Type:     typeOfMode(s.Mode),
		Perm:     fs.FileMode(s.Mode).Perm(),
		Size:     s.Size,
		ID:       ID{Device: wide(s.Dev), Inode: s.Ino},
		Modified: time.Unix(s.Mtim.Unix()),
		Changed:  time.Unix(s.Ctim.Unix()),
	}
	info.setInodeFacts(wide(s.Nlink), s.Blocks, s.Uid, n.user)
	return info, nil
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
