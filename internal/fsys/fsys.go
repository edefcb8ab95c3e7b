// Package fsys gives the engine one view of several filesystems: a handle to a
// directory, whose methods take one name and never follow a link.
//
// Package disk has the operating system's handles, and package virtual has those
// on afero and fs.FS.
package fsys

import (
	"io"
	"io/fs"
	"time"
)

// Filesystem is where the roots of trees are found, by whole paths. Each is a
// pointer, so that == tells whether two paths are on the same one.
type Filesystem interface {
	// RealPath returns the absolute path of something that exists, without links.
	RealPath(path string) (string, error)
	// Stat describes what a real path leads to.
	Stat(path string) (Info, error)
	// OpenRoot opens the directory at a real path. Links on the way are followed.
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

// FSCaps says what the engine may assume of a Filesystem.
type FSCaps struct {
	// Concurrent: several goroutines may work on distinct paths.
	Concurrent bool
	// Disk: the paths are the operating system's, and can be watched.
	Disk bool
	// InMemory: it is a bare MemMapFs, so it shows nothing of the disk.
	InMemory bool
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
	// Stat describes an entry. Self describes the directory.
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

// WriteDir is a whole directory handle. A WriteCursor or OpenToWrite gives one.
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
	// Link gives an entry a second name, in another directory. Like Move, it returns
	// errors.ErrUnsupported if that is on another Filesystem.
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
	// Sync puts the directory's entries on the device, where the volume can.
	Sync() error
}

// VolumeSyncer is a WriteDir that can flush all that was written to its volume.
// Only where VolumeCaps.SyncsWhole says so does that work.
type VolumeSyncer interface {
	SyncVolume() error
}

// DirLinker is a WriteDir on a system where a link to a directory is a kind of its own.
type DirLinker interface {
	SymlinkToDir(target, name string) error
}

// Reader is a file that is open for reading.
type Reader interface {
	io.ReadCloser
	// Info describes the file as it is now.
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

// Meta is the metadata to give a file.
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

// CloseQuietly closes what was only read, or is being given up, where an error would say nothing.
func CloseQuietly(c io.Closer) { _ = c.Close() }

// NoLock is what TryLock returns where there are no locks.
type NoLock struct{}

// Close does nothing.
func (NoLock) Close() error { return nil }
