//go:build unix

// Package disk is the operating system's filesystem.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

// New returns the operating system's filesystem.
func New() fsys.Writable { return &native{user: unix.Geteuid()} }

// Portable is New with only the calls that every Unix system has, so that tests
// on Linux run what macOS and the BSDs run.
func Portable() fsys.Writable { return &native{user: unix.Geteuid(), posixOnly: true} }

// WithoutNewLinks is New, but its handles refuse to make symbolic links.
func WithoutNewLinks() fsys.Writable { return &native{user: unix.Geteuid(), makesNoLinks: true} }

// native works on raw descriptors: the os package would spend five more system
// calls on each open.
type native struct {
	// user is the effective user ID.
	user int
	// posixOnly is set by Portable, and makesNoLinks by WithoutNewLinks.
	posixOnly, makesNoLinks bool
	// noStatx is set once an old Linux kernel or a sandbox has turned statx down.
	noStatx atomic.Bool //nolint:unused,nolintlint // Only Linux has statx.
	// renaming makes a look and a rename one step, for volumes that cannot do both at once.
	renaming sync.Mutex
	// noClone and noRange hold each volumePair for which that kind of copy has failed.
	noClone, noRange sync.Map //nolint:unused,nolintlint // Only Linux copies within the kernel.
}

func (*native) Caps() fsys.FSCaps {
	return fsys.FSCaps{Concurrent: true, Disk: true, CheapRename: true}
}

func (*native) MkdirAll(path string, perm fs.FileMode) error { return os.MkdirAll(path, perm) }

func (n *native) OpenRoot(path string) (fsys.Dir, error) {
	const flags = unix.O_DIRECTORY | unix.O_CLOEXEC
	fd, err := retry(func() (int, error) { return unix.Open(path, flags, 0) })
	if errors.Is(err, unix.EACCES) && searchOnly != 0 {
		// A directory that cannot be listed may still let a named file be read.
		fd, searchErr := unix.Open(path, flags|searchOnly, 0)
		if searchErr == nil {
			return &nativeDir{fs: n, fd: fd, unlistable: true}, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return &nativeDir{fs: n, fd: fd}, nil
}

// nativeDir is a WriteDir on a raw descriptor.
type nativeDir struct {
	fs *native
	fd int
	// unlistable says that it was opened without the right to read it.
	unlistable bool
	listed     bool //nolint:unused,nolintlint // Only Linux lists through this descriptor.
}

func (d *nativeDir) Volume() fsys.VolumeCaps { return VolumeOf(uintptr(d.fd)) }
func (d *nativeDir) Close() error            { return unix.Close(d.fd) }
func (d *nativeDir) Sync() error             { return TolerateUnflushable(flush(d.fd)) }

func (d *nativeDir) Borrow() (int, func()) { return d.fd, func() {} }

func (d *nativeDir) Self() (fsys.Info, error) { return d.fs.fstat(d.fd) }

func (d *nativeDir) OpenDir(name string) (fsys.Dir, error) {
	fd, err := d.open(name, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &nativeDir{fs: d.fs, fd: fd}, nil
}

// readFlags keep a FIFO or a terminal that has taken a file's name from doing harm.
const readFlags = unix.O_NONBLOCK | unix.O_NOCTTY

func (d *nativeDir) Open(name string) (fsys.Reader, error) {
	fd, err := d.open(name, readFlags, 0)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fsys.ErrBusy // The attempt has asked the lease's holder to let go.
	}
	if err != nil {
		return nil, err
	}
	return &nativeFile{dir: d, name: name, fd: fd}, nil
}

func (d *nativeDir) ReadLink(name string) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := retry(func() (int, error) { return readlinkat(d.fd, name, buffer[:]) })
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

func (d *nativeDir) Mkdir(name string, perm fs.FileMode) error {
	return retryCall(func() error { return unix.Mkdirat(d.fd, name, modeOfPerm(perm)) })
}

func (d *nativeDir) Create(name string, perm fs.FileMode) (fsys.Writer, error) {
	fd, err := d.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	file := &nativeFile{dir: d, name: name, fd: fd, isNew: true}
	// A mount answers this from what it has just been told, where a chmod would be a request.
	created, err := file.Info()
	if err == nil {
		file.createdPerm = created.Perm
	}
	return file, nil
}

func (d *nativeDir) Symlink(target, name string) error {
	if d.fs.makesNoLinks {
		return errors.ErrUnsupported
	}
	return retryCall(func() error { return symlinkat(target, d.fd, name) })
}

func (d *nativeDir) Rename(from, to string) error { return d.Move(from, d, to) }

func (d *nativeDir) Move(name string, into fsys.WriteDir, newName string) error {
	other, ok := into.(*nativeDir)
	if !ok {
		return errors.ErrUnsupported
	}
	if d.fs.posixOnly {
		return d.posixMove(name, other, newName)
	}
	err := retryCall(func() error { return d.moveExclusive(name, other, newName) })
	// gVisor's overlay takes the name of a deleted entry for taken, so that is looked at too.
	if errors.Is(err, unix.EEXIST) || errors.Is(err, unix.EINVAL) || fsys.Unsupported(err) {
		return d.moveIfFree(name, other, newName)
	}
	return err
}

// moveIfFree is Move for a volume whose rename can only overwrite.
func (d *nativeDir) moveIfFree(name string, into *nativeDir, newName string) error {
	return fsys.RenameIfFree(&d.fs.renaming, into, newName, func() error { return d.moveOver(name, into, newName) })
}

func (d *nativeDir) moveOver(name string, into *nativeDir, newName string) error {
	return retryCall(func() error { return unix.Renameat(d.fd, name, into.fd, newName) })
}

func (d *nativeDir) Replace(from, to string) error { return d.moveOver(from, d, to) }

func (d *nativeDir) Link(name string, into fsys.WriteDir, newName string) error {
	other, ok := into.(*nativeDir)
	if !ok {
		return errors.ErrUnsupported
	}
	return retryCall(func() error { return linkat(d.fd, name, other.fd, newName) })
}

func (d *nativeDir) Remove(name string) error    { return d.remove(name, 0) }
func (d *nativeDir) RemoveDir(name string) error { return d.remove(name, unix.AT_REMOVEDIR) }

// remove tells a mount point from a file that is open, for which SMB gives the same error.
func (d *nativeDir) remove(name string, flags int) error {
	err := d.unlink(name, flags)
	if !errors.Is(err, unix.EBUSY) {
		return err
	}
	entry, statErr := d.Stat(name)
	self, selfErr := d.Self()
	onOtherVolume := selfErr == nil && entry.Type == fsys.Directory && entry.ID.Device != self.ID.Device
	if statErr == nil && (entry.Mount || onOtherVolume) {
		return fsys.ErrMountPoint
	}
	return err
}

// Retouch looks at the file through the descriptor that it then changes.
//
// Accepted race: a hard link that is made between the two shares the new metadata.
func (d *nativeDir) Retouch(name string, meta fsys.Meta) error {
	fd, err := d.open(name, readFlags, 0)
	if err != nil {
		return err
	}
	file := &nativeFile{dir: d, name: name, fd: fd}
	info, err := file.Info()
	if err != nil || info.Type != fsys.File || info.Shared {
		fsys.CloseQuietly(file)
		return fsys.ErrReplaced
	}
	return file.Finish(meta)
}

func (d *nativeDir) Chown(name string, owner fsys.Owner) error {
	user, group := owner.Numbers()
	return retryCall(func() error { return unix.Fchownat(d.fd, name, user, group, unix.AT_SYMLINK_NOFOLLOW) })
}

func (d *nativeDir) SetPerm(perm fs.FileMode) error {
	var stat unix.Stat_t
	if err := retryCall(func() error { return unix.Fstat(d.fd, &stat) }); err != nil {
		return err
	}
	if permOfMode(wide(stat.Mode)) == perm {
		return nil
	}
	special := uint32(wide(stat.Mode)) & (unix.S_ISUID | unix.S_ISGID)
	return fsys.Tolerate(chmod(d.fd, special|modeOfPerm(perm)), d.Volume, false)
}

// Full reports whether an error means that the volume has no room.
func Full(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// DescriptorLimit returns how many files the process may have open.
func DescriptorLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 256
	}
	return int(min(limit.Cur, 1<<20))
}

// TryLock locks the directory itself, so that no lock file is needed.
func (*native) TryLock(path string) (io.Closer, error) {
	dir, err := retry(func() (int, error) { return unix.Open(path, unix.O_DIRECTORY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	// Any other error is that of a volume without locks.
	err = unix.Flock(dir, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		_ = unix.Close(dir)
		return nil, fsys.ErrLocked
	}
	return dirLock{os.NewFile(uintptr(dir), path)}, nil
}

// dirLock holds an os.File, so that a second Close does no harm.
type dirLock struct{ dir *os.File }

// Close unlocks first, because a child process that is just starting shares the descriptor.
func (l dirLock) Close() error {
	_ = unix.Flock(int(l.dir.Fd()), unix.LOCK_UN)
	return l.dir.Close()
}

// TolerateUnflushable drops the error of a volume that cannot flush a directory.
func TolerateUnflushable(err error) error {
	if errors.Is(err, unix.EINVAL) || fsys.Unsupported(err) {
		return nil
	}
	return err
}

// open never follows a link.
func (d *nativeDir) open(name string, flags int, perm fs.FileMode) (int, error) {
	flags |= unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := retry(func() (int, error) { return unix.Openat(d.fd, name, flags, uint32(perm)) })
	if errors.Is(err, unix.EMLINK) {
		return -1, unix.ELOOP // FreeBSD's word for a link that was not followed.
	}
	return fd, err
}

// unlink gives EISDIR for a directory on every system.
func (d *nativeDir) unlink(name string, flags int) error {
	err := retryCall(func() error { return unix.Unlinkat(d.fd, name, flags) })
	if flags == 0 && errors.Is(err, unix.EPERM) {
		// POSIX gives a directory no error of its own here.
		info, statErr := d.posixStat(name)
		if statErr == nil && info.Type == fsys.Directory {
			return unix.EISDIR
		}
	}
	return err
}

func chmod(fd int, mode uint32) error {
	return retryCall(func() error { return unix.Fchmod(fd, mode) })
}

// retry repeats a call that a signal interrupted.
func retry(call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if err != unix.EINTR { //nolint:errorlint // The calls return a bare Errno.
			return n, err
		}
	}
}

func retryCall(call func() error) error {
	_, err := retry(func() (int, error) { return 0, call() })
	return err
}
