package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

const (
	statFlags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT
	// searchOnly opens a directory without the right to list it.
	searchOnly = unix.O_PATH
)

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
	info, err := d.fs.statx(d.fd, name, statFlags|unix.AT_STATX_FORCE_SYNC)
	if err == errNoStatx { //nolint:errorlint // It is never wrapped.
		return d.posixStat(name)
	}
	return info, err
}

func (n *native) statPath(path string) (fsys.Info, error) {
	if strings.ContainsRune(path, 0) {
		return fsys.Info{}, unix.EINVAL
	}
	info, err := n.statx(unix.AT_FDCWD, path, unix.AT_NO_AUTOMOUNT)
	if errors.Is(err, errNoStatx) {
		return n.posixStatPath(path)
	}
	return info, err
}

var errNoStatx = errors.New("statx cannot be used")

// statx tells more than stat: a bind mount, too. It returns errNoStatx if the
// caller must use stat, on an old kernel or in a sandbox.
func (n *native) statx(dir int, name string, flags uintptr) (info fsys.Info, err error) {
	if n.posixOnly || n.noStatx.Load() {
		return info, errNoStatx
	}
	// The wrapper in x/sys would copy the name to the heap, to end it with a NUL.
	var room [256]byte
	cName := append(append(room[:0], name...), 0)
	var stat unix.Statx_t
	errno := unix.EINTR
	for errno == unix.EINTR {
		_, _, errno = syscall.Syscall6(unix.SYS_STATX, uintptr(dir), uintptr(unsafe.Pointer(&cName[0])), flags, unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&stat)), 0)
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

const zfsMagic = 0x2fc12fc1

// VolumeOf goes by the volume's type, since the planner may not write to find out.
func VolumeOf(fd uintptr) fsys.VolumeCaps {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(fd), &volume) != nil {
		return fsys.VolumeCaps{}
	}
	caps := capsOfType(uint32(volume.Type), fd) // It is signed, and only as wide as the machine.
	caps.Overlay = uint32(volume.Type) == unix.OVERLAYFS_SUPER_MAGIC
	if uint32(volume.Type) == unix.EXT4_SUPER_MAGIC || uint32(volume.Type) == unix.BTRFS_SUPER_MAGIC {
		caps.Identity = uint64(uint32(volume.Fsid.Val[0]))<<32 | uint64(uint32(volume.Fsid.Val[1]))
	}
	var stat unix.Statx_t
	// A kernel before 6.8 gives a number that a later mount may get again.
	if unix.Statx(int(fd), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID_UNIQUE, &stat) == nil {
		caps.Mount = stat.Mnt_id
		caps.SyncsWhole = caps.IDs == fsys.IDsStable && caps.Mount != 0
	}
	return caps
}

func capsOfType(magic uint32, fd uintptr) fsys.VolumeCaps {
	switch magic {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC,
		unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic:
		return fsys.VolumeCaps{IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsLeased}
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC:
		return fsys.VolumeCaps{IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsHidden}
	case unix.OVERLAYFS_SUPER_MAGIC:
		if !keepsNumbers(int(fd)) {
			return fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept}
		}
		return fsys.VolumeCaps{IDs: fsys.IDsLayered, ChangeTime: fsys.ChangeTimeKept}
	case unix.NFS_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC:
		return fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept}
	case unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1, unix.ISOFS_SUPER_MAGIC, unix.CRAMFS_MAGIC:
		return fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeNone}
	case unix.MSDOS_SUPER_MAGIC:
		return fsys.FATCaps(2 * time.Second)
	case unix.EXFAT_SUPER_MAGIC:
		return fsys.FATCaps(10 * time.Millisecond)
	case unix.FUSE_SUPER_MAGIC:
		// FUSE on a block device is, in practice, exFAT or NTFS, which has a change time.
		var stat unix.Stat_t
		err := unix.Fstat(int(fd), &stat)
		if err == nil && unix.Major(wide(stat.Dev)) != 0 {
			caps := fsys.FATCaps(time.Second)
			caps.ChangeTime = fsys.ChangeTimeUnsure
			// NTFS can store modes. Where it does not, it shows every directory as open to all.
			caps.FixedModes = stat.Mode&0o777 == 0o777
			return caps
		}
	}
	return fsys.VolumeCaps{}
}

type volumePair struct{ from, to uint64 }

// kernelSource returns src as a native file, if a copy within the kernel is worth a try.
func (f *nativeFile) kernelSource(src io.Reader, failed *sync.Map) (*nativeFile, volumePair, bool) {
	from, ok := src.(*nativeFile)
	if !ok || f.dir.fs.posixOnly {
		return nil, volumePair{}, false
	}
	pair := volumePair{from: from.device, to: f.device}
	_, hasFailed := failed.Load(pair)
	return from, pair, !hasFailed
}

func (f *nativeFile) Clone(src io.Reader) bool {
	from, volumes, ok := f.kernelSource(src, &f.dir.fs.noClone)
	if !ok {
		return false
	}
	err := unix.IoctlFileClone(f.fd, from.fd)
	if err != nil {
		f.dir.fs.noClone.Store(volumes, true)
	}
	return err == nil
}

// CopyRange leaves a pair of volumes to the caller's buffer after any failure.
// That either works or finds the real cause.
func (f *nativeFile) CopyRange(src io.Reader, length int64) int64 {
	from, volumes, ok := f.kernelSource(src, &f.dir.fs.noRange)
	if !ok {
		return 0
	}
	n, err := retry(func() (int, error) { return unix.CopyFileRange(from.fd, nil, f.fd, nil, int(length), 0) })
	if err != nil {
		f.dir.fs.noRange.Store(volumes, true)
		return 0
	}
	return int64(n)
}

type direntBuffer [32 << 10]byte

var direntBuffers = sync.Pool{New: func() any { return new(direntBuffer) }}

func (d *nativeDir) List() ([]fsys.Entry, error) {
	if d.unlistable {
		return nil, unix.EACCES
	}
	if d.fs.posixOnly {
		return d.posixList()
	}
	if d.listed {
		if _, err := unix.Seek(d.fd, 0, io.SeekStart); err != nil {
			return nil, err
		}
	}
	d.listed = true
	buffer := direntBuffers.Get().(*direntBuffer)
	defer direntBuffers.Put(buffer)
	var entries []fsys.Entry
	for {
		n, err := retry(func() (int, error) { return unix.Getdents(d.fd, buffer[:]) })
		if err != nil {
			return nil, err
		}
		if n == 0 {
			return d.fillTypes(entries)
		}
		entries = appendDirents(entries, buffer[:n])
	}
}

// appendDirents cuts all the names from one string, so a listing costs two allocations.
func appendDirents(entries []fsys.Entry, records []byte) []fsys.Entry {
	count, length := 0, 0
	for entry := range dirents(records) {
		count++
		length += len(entry.name)
	}
	if cap(entries)-len(entries) < count {
		entries = slices.Grow(entries, max(count, len(entries)))
	}
	var names strings.Builder
	names.Grow(length)
	for entry := range dirents(records) {
		if string(entry.name) == "." || string(entry.name) == ".." {
			continue
		}
		names.Write(entry.name)
		start := names.Len() - len(entry.name)
		entries = append(entries, fsys.Entry{Name: names.String()[start:], Type: typeOfMode(uint64(entry.kind) << 12)})
	}
	return entries
}

type dirent struct {
	inode uint64
	kind  uint8
	name  []byte
}

func dirents(records []byte) iter.Seq[dirent] {
	const lengthAt, typeAt, nameAt = 16, 18, 19
	return func(yield func(dirent) bool) {
		for rest := records; len(rest) > 0; {
			record := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])]
			rest = rest[len(record):]
			name := record[nameAt:]
			name = name[:bytes.IndexByte(name, 0)]
			if !yield(dirent{inode: binary.NativeEndian.Uint64(record), kind: record[typeAt], name: name}) {
				return
			}
		}
	}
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
