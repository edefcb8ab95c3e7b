// Package fsys gives the engine one view of several filesystems: a handle to a
// directory, whose methods take one name and never follow a link.
//
// Package disk has the operating system's handles, and package virtual has those
// on afero and fs.FS.
package fsys

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

// Filesystem is where the roots of trees are found, by whole paths. Each is a
// pointer, so that == tells whether two paths are on the same one.
type Filesystem interface {
	// RealPath returns the absolute path of something that exists, without links.
	RealPath(path string) (string, error)
	Stat(path string) (Info, error)
	OpenRoot(path string) (Dir, error)
	Caps() FSCaps
}

// Writable is a filesystem that can hold a destination. Its handles are WriteDirs.
type Writable interface {
	Filesystem
	// MkdirAll gives each directory that it makes the permissions, less the umask.
	MkdirAll(path string, perm fs.FileMode) error
	// TryLock takes the lock of a directory, or returns ErrLocked. Where there
	// are no locks, it succeeds.
	TryLock(path string) (io.Closer, error)
}

type FSCaps struct {
	// Concurrent: several goroutines may work on distinct paths.
	Concurrent bool
	// Disk: the paths are the operating system's, and can be watched.
	Disk bool
	// Immutable: nothing ever changes, so there is nothing to watch.
	Immutable bool
	// Checksummed: damage to a file shows only once it has been read to its end.
	Checksummed bool
	// CheapRename: renaming a directory costs little, even while it is open.
	CheapRename bool
	// LinksInPaths: RealPath leaves links in a path, for the filesystem to follow.
	LinksInPaths bool
}

// Dir is the half of a directory handle that only reads.
type Dir interface {
	// List returns the entries in no particular order.
	List() ([]Entry, error)
	Stat(name string) (Info, error)
	Self() (Info, error)
	Volume() VolumeCaps
	OpenDir(name string) (Dir, error)
	// Open opens a regular file. If something else has taken its name, Open
	// fails or the Reader's Info says so. It does not block: for a file that
	// another process is about to let go of, it returns ErrBusy.
	Open(name string) (Reader, error)
	ReadLink(name string) (string, error)
	Close() error
}

type WriteDir interface {
	Dir
	// Mkdir, Create and Symlink fail with fs.ErrExist if the name is taken. The
	// umask may narrow their permissions.
	Mkdir(name string, perm fs.FileMode) error
	Create(name string, perm fs.FileMode) (Writer, error)
	Symlink(target, name string) error
	// Rename fails with fs.ErrExist if the new name is taken.
	Rename(from, to string) error
	// Move is Rename into another directory. It never copies, so it fails across volumes.
	Move(name string, into WriteDir, newName string) error
	// Replace renames over the new name, unless that is a directory.
	Replace(from, to string) error
	// Link gives an entry a second name, in another directory.
	Link(name string, into WriteDir, newName string) error
	// Remove removes anything but a directory, and RemoveDir an empty directory.
	Remove(name string) error
	RemoveDir(name string) error
	// Retouch sets the metadata of a regular file that has no other hard link.
	Retouch(name string, meta Meta) error
	// Chown gives an entry to an owner. The name "." is the directory itself.
	Chown(name string, owner Owner) error
	// SetPerm sets the directory's own permissions and sticky bit. It keeps its setuid and setgid bits.
	SetPerm(perm fs.FileMode) error
	Sync() error
}

type VolumeSyncer interface {
	SyncVolume() error
}

// DirLinker is a WriteDir on a system where a link to a directory is a kind of its own.
type DirLinker interface {
	SymlinkToDir(target, name string) error
}

type Reader interface {
	io.ReadCloser
	Info() (Info, error)
}

// Writer is a new file. Either Finish or Close ends it.
type Writer interface {
	io.WriteSeeker
	io.Closer
	Truncate(size int64) error
	// Finish sets the metadata and closes the file, even if it fails.
	Finish(meta Meta) error
}

type Meta struct {
	Perm fs.FileMode
	// Withheld is the part of Perm that WriteFile grants only when the file is complete.
	Withheld fs.FileMode
	// KeepPerm leaves the mode as it is, special bits included.
	KeepPerm bool
	// Owner is left as it is if zero.
	Owner Owner
	// Modified is left as it is if zero.
	Modified time.Time
	// Flush asks for the file to be on the device when the call returns.
	Flush bool
}

type Type uint8

// Missing, the zero Type, is the type of an entry that is not there.
const (
	Missing Type = iota
	File
	Directory
	Symlink
	Other
)

func (t Type) String() string { return [...]string{"missing", "file", "dir", "symlink", "other"}[t] }

type Entry struct {
	Name string
	Type Type
}

type ID struct{ Device, Inode uint64 }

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

func (i Info) SameVersion(later Info) bool {
	return i.Size == later.Size && i.Modified.Equal(later.Modified) && i.Changed.Equal(later.Changed)
}

var (
	ErrLocked = errors.New("locked by another run")
	// ErrBusy reports a file that cannot be opened yet, such as one under a lease.
	ErrBusy = errors.New("held by another process")
	// ErrMountPoint reports an entry that cannot be removed, since something is mounted on it.
	ErrMountPoint = errors.New("it is a mount point")
	ErrReplaced   = errors.New("replaced by something else during the run")
	ErrChanged    = errors.New("kept changing while it was copied")
)

// Unsupported reports whether an error means that the volume cannot do a thing
// at all. FAT volumes say so with EPERM.
func Unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, errNotPermitted)
}

// Tolerate drops the error of setting a mode or a time on a volume that stores
// none. FAT says so with EPERM, but so does a file that is locked or someone
// else's. On a volume of unknown type, only a new entry rules those out.
func Tolerate(err error, volume func() VolumeCaps, isNew bool) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if !errors.Is(err, errNotPermitted) {
		return err
	}
	if caps := volume(); caps.FixedModes || (isNew && !caps.IDs.Unique()) {
		return nil
	}
	return err
}

// CloseQuietly closes what was only read, or is being given up, where an error would say nothing.
func CloseQuietly(c io.Closer) { _ = c.Close() }

// PermOf returns the part of a mode that Info.Perm holds.
func PermOf(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() {
		return mode & (fs.ModePerm | fs.ModeSticky)
	}
	return mode.Perm()
}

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

// RenameIfFree calls replace, a rename that would overwrite, unless the directory has
// the new name. The mutex keeps our own workers from racing for a name.
//
// Accepted race: another process can take the name between the look and the rename.
func RenameIfFree(renaming *sync.Mutex, into Dir, newName string, replace func() error) error {
	renaming.Lock()
	defer renaming.Unlock()
	_, err := into.Stat(newName)
	if err == nil {
		return fs.ErrExist
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return replace()
}

type NoLock struct{}

func (NoLock) Close() error { return nil }
