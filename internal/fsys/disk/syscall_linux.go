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
