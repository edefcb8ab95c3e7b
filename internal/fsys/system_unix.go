//go:build linux || darwin

package fsys

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	errNotPermitted = unix.EPERM
	nonBlocking     = unix.O_NONBLOCK
)

var (
	fatCaps   = VolumeCaps{IDs: IDsNone, FixedModes: true, TimeStep: 2 * time.Second}
	exfatCaps = VolumeCaps{IDs: IDsNone, FixedModes: true, TimeStep: 10 * time.Millisecond}
)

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

// addSystemFacts fills in what only the operating system knows, if file came from it.
func (i *Info) addSystemFacts(file fs.FileInfo) bool {
	s, ok := file.Sys().(*syscall.Stat_t)
	if ok {
		i.ID, i.Changed = ID{Device: wide(s.Dev), Inode: s.Ino}, changeTime(s)
		i.setInodeFacts(wide(s.Nlink), s.Blocks, s.Uid, s.Gid, os.Geteuid())
	}
	return ok
}

func (i *Info) setInodeFacts(links uint64, blocks int64, owner, group uint32, user int) {
	i.Owner = Owner{User: owner, Group: group, HasUser: true, HasGroup: true}
	i.Shared = links > 1
	i.Sparse = blocks*512 < i.Size
	i.Foreign = user != 0 && owner != uint32(user)
}

// wide evens out the fields whose width depends on the system.
func wide[T uint16 | int32 | uint32 | uint64](n T) uint64 { return uint64(n) }

func absolute(path string) (string, error) {
	if path != "" && path[0] == '/' {
		return path, nil
	}
	dir, err := os.Getwd()
	return Join(dir, path), err
}

// TryLock locks the directory itself, so that no lock file is needed.
func (disk) TryLock(path string) (io.Closer, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		closeQuietly(dir)
		return nil, ErrLocked
	}
	return dirLock{dir}, nil
}

type dirLock struct{ dir *os.File }

// Close unlocks first, because a child process that is just starting shares the descriptor.
func (l dirLock) Close() error {
	_ = unix.Flock(int(l.dir.Fd()), unix.LOCK_UN)
	return l.dir.Close()
}

func findsHoles(file io.Seeker) bool {
	_, err := file.Seek(0, unix.SEEK_DATA)
	return err == nil || errors.Is(err, unix.ENXIO)
}

// nextData finds the first run of data from an offset on, and seeks to it.
func nextData(file io.Seeker, from, size int64) (start, end int64, err error) {
	if start, err = file.Seek(from, unix.SEEK_DATA); err == nil {
		end, err = file.Seek(start, unix.SEEK_HOLE)
	}
	if errors.Is(err, unix.ENXIO) {
		return size, size, nil
	}
	if err == nil && end <= start {
		err = ErrChanged
	}
	if err == nil {
		_, err = file.Seek(start, io.SeekStart)
	}
	return min(start, size), min(end, size), err
}

// tolerateUnflushable drops the error of a volume that cannot flush a directory.
func tolerateUnflushable(err error) error {
	if errors.Is(err, unix.EINVAL) {
		return nil
	}
	return tolerate(err)
}
