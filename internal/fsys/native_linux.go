package fsys

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Disk returns the operating system's filesystem, by the fastest means it has.
func Disk() Writable { return &native{user: unix.Geteuid()} }

// native works on raw descriptors: the os package would spend five more system
// calls on each open.
type native struct {
	disk
	user int
	// noStatx is set once an old kernel or a sandbox has turned statx down.
	noStatx atomic.Bool
	// renaming makes a look and a rename one step, for volumes that lack RENAME_NOREPLACE.
	renaming sync.Mutex
}

func (*native) Caps() FSCaps {
	return FSCaps{Concurrent: true, Disk: true, CheapRename: true}
}

func (n *native) OpenRoot(path string) (Dir, error) {
	const flags = unix.O_DIRECTORY | unix.O_CLOEXEC
	fd, err := retry(func() (int, error) { return unix.Open(path, flags, 0) })
	if errors.Is(err, unix.EACCES) {
		// A directory that cannot be listed may still let a named file be read.
		if fd, pathErr := unix.Open(path, flags|unix.O_PATH, 0); pathErr == nil {
			return &nativeDir{fs: n, fd: fd, unlistable: true}, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return &nativeDir{fs: n, fd: fd}, nil
}

type nativeDir struct {
	fs         *native
	fd         int
	unlistable bool
	listed     bool
	device     uint64 // zero until Self has been called
}

func (d *nativeDir) Volume() VolumeCaps { return volumeOf(uintptr(d.fd)) }
func (d *nativeDir) Close() error       { return unix.Close(d.fd) }
func (d *nativeDir) Sync() error        { return flushDir(d.fd) }

func (d *nativeDir) Self() (Info, error) {
	info, err := d.fs.fstat(d.fd)
	d.device = info.ID.Device
	return info, err
}

func (d *nativeDir) OpenDir(name string) (Dir, error) {
	fd, err := openAt(d.fd, name, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &nativeDir{fs: d.fs, fd: fd}, nil
}

func (d *nativeDir) Open(name string) (Reader, error) {
	fd, err := openAt(d.fd, name, unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, ErrBusy // The attempt has asked the lease's holder to let go.
	}
	if err != nil {
		return nil, err
	}
	return &nativeFile{fs: d.fs, fd: fd}, nil
}

func (d *nativeDir) ReadLink(name string) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := retry(func() (int, error) { return unix.Readlinkat(d.fd, name, buffer[:]) })
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

func (d *nativeDir) Mkdir(name string, perm fs.FileMode) error {
	return retryCall(func() error { return unix.Mkdirat(d.fd, name, uint32(perm)) })
}

func (d *nativeDir) Create(name string, perm fs.FileMode) (Writer, error) {
	if d.device == 0 {
		if _, err := d.Self(); err != nil {
			return nil, err
		}
	}
	fd, err := openAt(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	return &nativeFile{fs: d.fs, fd: fd, device: d.device}, nil
}

func (d *nativeDir) Symlink(target, name string) error {
	return retryCall(func() error { return unix.Symlinkat(target, d.fd, name) })
}

func (d *nativeDir) Rename(from, to string) error {
	err := retryCall(func() error { return unix.Renameat2(d.fd, from, d.fd, to, unix.RENAME_NOREPLACE) })
	if err != nil && (errors.Is(err, unix.EINVAL) || Unsupported(err)) {
		return renameIfFree(d, &d.fs.renaming, from, to)
	}
	return err
}

func (d *nativeDir) Replace(from, to string) error {
	return retryCall(func() error { return unix.Renameat(d.fd, from, d.fd, to) })
}

func (d *nativeDir) Link(name string, into WriteDir) error {
	other, ok := into.(*nativeDir)
	if !ok {
		return errors.ErrUnsupported
	}
	return retryCall(func() error { return unix.Linkat(d.fd, name, other.fd, name, 0) })
}

func (d *nativeDir) Remove(name string) error    { return unlinkAt(d.fd, name, 0) }
func (d *nativeDir) RemoveDir(name string) error { return unlinkAt(d.fd, name, unix.AT_REMOVEDIR) }

func (d *nativeDir) Retouch(name string, meta Meta) error {
	fd, err := openAt(d.fd, name, unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	file := &nativeFile{fs: d.fs, fd: fd}
	if info, err := file.Info(); err != nil || info.Type != File || info.Shared {
		closeQuietly(file)
		return ErrReplaced
	}
	return file.Finish(meta)
}

func (d *nativeDir) Chown(name string, owner Owner) error {
	user, group := owner.Numbers()
	return retryCall(func() error { return unix.Fchownat(d.fd, name, user, group, unix.AT_SYMLINK_NOFOLLOW) })
}

func (d *nativeDir) SetPerm(perm fs.FileMode) error {
	var stat unix.Stat_t
	if err := retryCall(func() error { return unix.Fstat(d.fd, &stat) }); err != nil {
		return err
	}
	if fs.FileMode(stat.Mode).Perm() == perm {
		return nil
	}
	special := stat.Mode & (unix.S_ISUID | unix.S_ISGID | unix.S_ISVTX)
	return tolerate(retryCall(func() error { return unix.Fchmod(d.fd, special|uint32(perm)) }))
}
