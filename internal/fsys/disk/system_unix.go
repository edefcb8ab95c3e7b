//go:build unix

package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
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

// AddSystemFacts fills in what only the operating system knows, if file came from it.
func AddSystemFacts(i *fsys.Info, file fs.FileInfo) bool {
	stat, ok := file.Sys().(*syscall.Stat_t)
	if !ok {
		return false
	}
	i.ID = fsys.ID{Device: wide(stat.Dev), Inode: stat.Ino}
	i.Changed = changeTime(stat)
	setInodeFacts(i, wide(stat.Nlink), stat.Blocks, stat.Uid, stat.Gid, os.Geteuid())
	return true
}

func setInodeFacts(i *fsys.Info, links uint64, blocks int64, owner, group uint32, user int) {
	i.Owner = fsys.Owner{User: owner, Group: group, HasUser: true, HasGroup: true}
	i.Shared = links > 1
	i.Sparse = blocks*512 < i.Size
	i.Foreign = user != 0 && owner != uint32(user)
}

// wide evens out the fields whose width depends on the system.
func wide[T uint16 | int32 | uint32 | uint64](n T) uint64 { return uint64(n) }

// TryLock locks the directory itself, so that no lock file is needed.
func (*native) TryLock(path string) (io.Closer, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	// Any other error is that of a volume without locks.
	err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		fsys.CloseQuietly(dir)
		return nil, fsys.ErrLocked
	}
	return dirLock{dir}, nil
}

type dirLock struct{ dir *os.File }

// Close unlocks first, because a child process that is just starting shares the descriptor.
func (l dirLock) Close() error {
	_ = unix.Flock(int(l.dir.Fd()), unix.LOCK_UN)
	return l.dir.Close()
}

// TolerateUnflushable drops the error of a volume that cannot flush a directory.
func TolerateUnflushable(err error) error {
	if errors.Is(err, unix.EINVAL) {
		return nil
	}
	return fsys.Tolerate(err)
}
