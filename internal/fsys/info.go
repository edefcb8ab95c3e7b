package fsys

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"time"
)

// Type is the type of an entry.
type Type uint8

// Missing, the zero Type, is the type of an entry that is not there.
const (
	Missing Type = iota
	File
	Directory
	Symlink
	Other
)

// String returns the word that JSON output has for the type.
func (t Type) String() string { return [...]string{"missing", "file", "dir", "symlink", "other"}[t] }

// Entry is a line of a directory's listing.
type Entry struct {
	Name string
	Type Type
}

// ID is the identity of a file or directory. The IDKind of its volume says what it proves.
type ID struct{ Device, Inode uint64 }

// Info describes an entry. The zero Info is that of one that is not there.
type Info struct {
	Type Type
	// Shared: it has other hard links, or may have.
	Shared bool
	// OtherOwner: it is someone else's, so its metadata cannot be set.
	OtherOwner bool
	// Sparse: it may have holes.
	Sparse bool
	// Mount: it is known to be a mount point.
	Mount bool
	// MayBeMapped: it may be written through a memory map without its times moving.
	// Only those who open the file to read it fill this in, by the function of that name.
	MayBeMapped bool
	// LinksToDir: it is the kind of link that a DirLinker makes.
	LinksToDir bool
	// Perm is the 0777 bits and, for a directory, fs.ModeSticky.
	Perm  fs.FileMode
	Owner Owner
	Size  int64
	// Used is the bytes of the blocks in use, or Size where the system does not say.
	Used int64
	ID   ID
	// ACL is filled in only by those who need it, since it takes a call of its own.
	ACL ACL
	// Modified and Changed (the ctime) are zero where there is no such time.
	Modified, Changed time.Time
}

// SizeInDoubt reports whether a file looks like those of /proc and /sys, which
// take no room, and claim to be empty or a page long whatever they hold.
func (i Info) SizeInDoubt() bool {
	return i.Size == 0 || (i.Sparse && i.Size == int64(os.Getpagesize()))
}

// SameVersion reports whether two looks at a file show no write in between.
func (i Info) SameVersion(later Info) bool {
	return i.Size == later.Size && i.Modified.Equal(later.Modified) && i.Changed.Equal(later.Changed)
}

// PermOf returns the part of a mode that Info.Perm holds.
func PermOf(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() {
		return mode & (fs.ModePerm | fs.ModeSticky)
	}
	return mode.Perm()
}

// TypeOf returns the type that a mode stands for.
func TypeOf(mode fs.FileMode) Type {
	switch {
	case mode&fs.ModeSymlink != 0:
		return Symlink
	case mode.IsDir():
		return Directory
	case mode.IsRegular():
		return File
	case mode&fs.ModeIrregular != 0 && runtime.GOOS == "windows":
		return File // It is a cloud placeholder, which can be read, or a junction, which then fails.
	}
	return Other
}

// IDOfPath makes up an ID for an entry that has none. It takes "a" and "/a" for
// one path, as some of afero's wrappers do.
func IDOfPath(volume uint64, spelt string) ID {
	// This is FNV-1a, for which hash/fnv would allocate.
	hash := uint64(14695981039346656037)
	for _, c := range []byte(rooted(filepath.ToSlash(spelt))) {
		hash = (hash ^ uint64(c)) * 1099511628211
	}
	return ID{Device: ^volume, Inode: hash}
}

func rooted(spelt string) string {
	if path.IsAbs(spelt) {
		return path.Clean(spelt)
	}
	return path.Clean("/" + spelt)
}
