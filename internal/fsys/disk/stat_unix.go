//go:build unix

package disk

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"golang.org/x/sys/unix"
)

// This file turns the system's description of an entry into an fsys.Info.

// AddSystemFacts fills in what only the operating system knows, and reports whether file came from it.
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
	i.Used = blocks * 512
	i.Sparse = i.Used < i.Size
	i.OtherOwner = user != 0 && owner != uint32(user)
}

// wide evens out the fields whose width depends on the system.
func wide[T uint16 | int32 | uint32 | uint64](n T) uint64 { return uint64(n) }

// permOfMode returns the part of the system's mode that Info.Perm holds.
func permOfMode(mode uint64) fs.FileMode {
	perm := fs.FileMode(mode).Perm()
	if mode&unix.S_ISVTX != 0 && typeOfMode(mode) == fsys.Directory {
		perm |= fs.ModeSticky
	}
	return perm
}

// modeOfPerm is the reverse of permOfMode.
func modeOfPerm(perm fs.FileMode) uint32 {
	if perm&fs.ModeSticky != 0 {
		return uint32(perm.Perm()) | unix.S_ISVTX
	}
	return uint32(perm.Perm())
}

func (n *native) fstat(fd int) (fsys.Info, error) {
	var stat unix.Stat_t
	err := retryCall(func() error { return unix.Fstat(fd, &stat) })
	return n.describe(&stat), err
}

func (n *native) describe(stat *unix.Stat_t) fsys.Info {
	info := fsys.Info{
		Type:     typeOfMode(wide(stat.Mode)),
		Perm:     permOfMode(wide(stat.Mode)),
		Size:     stat.Size,
		ID:       fsys.ID{Device: wide(stat.Dev), Inode: stat.Ino},
		Modified: time.Unix(stat.Mtim.Unix()),
		Changed:  time.Unix(stat.Ctim.Unix()),
	}
	setInodeFacts(&info, wide(stat.Nlink), stat.Blocks, stat.Uid, stat.Gid, n.user)
	return info
}

func typeOfMode(mode uint64) fsys.Type {
	switch mode & unix.S_IFMT {
	case 0:
		return fsys.Missing
	case unix.S_IFREG:
		return fsys.File
	case unix.S_IFDIR:
		return fsys.Directory
	case unix.S_IFLNK:
		return fsys.Symlink
	}
	return fsys.Other
}
