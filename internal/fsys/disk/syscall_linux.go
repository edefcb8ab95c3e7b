package disk

import (
	"errors"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

// searchOnly opens a directory without the right to list it.
const searchOnly = unix.O_PATH

func (f *nativeFile) setModified(modified time.Time) error {
	if f.dir.fs.posixOnly {
		return f.posixSetModified(modified)
	}
	spec, err := unix.TimeToTimespec(modified)
	if err != nil {
		return err
	}
	// exfat-fuse sets neither time if the access time is left out.
	times := [2]unix.Timespec{unix.NsecToTimespec(time.Now().UnixNano()), spec}
	errno := unix.EINTR
	for errno == unix.EINTR {
		_, _, errno = syscall.Syscall6(unix.SYS_UTIMENSAT, uintptr(f.fd), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// Stat makes a FUSE or network mount ask its server, since the record must not be
// shown a version that the kernel has cached.
func (d *nativeDir) Stat(name string) (fsys.Info, error) {
	info, err := d.fs.statx(d.fd, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT|unix.AT_STATX_FORCE_SYNC)
	if err == errNoStatx { //nolint:errorlint // It is never wrapped.
		return d.posixStat(name)
	}
	return info, err
}

func (n *native) statPath(path string, flags int) (fsys.Info, error) {
	if strings.ContainsRune(path, 0) {
		return fsys.Info{}, unix.EINVAL
	}
	info, err := n.statx(unix.AT_FDCWD, path, flags|unix.AT_NO_AUTOMOUNT)
	if errors.Is(err, errNoStatx) {
		return n.posixStatPath(path, flags)
	}
	return info, err
}

var errNoStatx = errors.New("statx cannot be used")

// statx tells more than stat: a bind mount, too. It returns errNoStatx if the
// caller must use stat, on an old kernel or in a sandbox.
func (n *native) statx(dir int, name string, flags int) (info fsys.Info, err error) {
	if n.posixOnly || n.noStatx.Load() {
		return info, errNoStatx
	}
	// The wrapper in x/sys would copy the name to the heap, to end it with a NUL.
	var room [256]byte
	cName := append(append(room[:0], name...), 0)
	var stat unix.Statx_t
	errno := unix.EINTR
	for errno == unix.EINTR {
		_, _, errno = syscall.Syscall6(unix.SYS_STATX, uintptr(dir), uintptr(unsafe.Pointer(&cName[0])), uintptr(flags), unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&stat)), 0)
	}
	switch errno {
	case 0:
	case unix.ENOSYS, unix.EPERM:
		n.noStatx.Store(true)
		return info, errNoStatx
	case unix.EINVAL: // gVisor says so of the flags, but FAT of one name.
		return info, errNoStatx
	default:
		return info, errno
	}
	info.Type = typeOfMode(uint64(stat.Mode))
	info.Perm = permOfMode(uint64(stat.Mode))
	info.Size = int64(stat.Size)
	info.ID = fsys.ID{Device: unix.Mkdev(stat.Dev_major, stat.Dev_minor), Inode: stat.Ino}
	info.Modified = time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec))
	info.Changed = time.Unix(stat.Ctime.Sec, int64(stat.Ctime.Nsec))
	info.Mount = stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	setInodeFacts(&info, uint64(stat.Nlink), int64(stat.Blocks), stat.Uid, stat.Gid, n.user)
	return info, nil
}

func (d *nativeDir) moveExclusive(name string, into *nativeDir, newName string) error {
	return unix.Renameat2(d.fd, name, into.fd, newName, unix.RENAME_NOREPLACE)
}

func flush(fd int) error { return retryCall(func() error { return unix.Fsync(fd) }) }

func (d *nativeDir) SyncVolume() error { return retryCall(func() error { return unix.Syncfs(d.fd) }) }

// storedPath returns "": only macOS can say how a path is stored.
func storedPath(*fsys.Location) string { return "" }
