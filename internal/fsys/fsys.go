// Package fsys gives the engine one view of several filesystems: a handle to a
// directory, whose methods take one name and never follow a link.
//
// Package disk has the operating system's handles, and package virtual has those
// on afero and fs.FS.
package fsys

import (
	"errors"
	"hash/fnv"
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
	// SetPerm sets the directory's own permissions, and keeps its special bits.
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

// HasWriters reports whether a file that info describes may be written without its times
// moving. That takes a map with a page that is already dirty, so the file is a young one.
func HasWriters(file Reader, info *Info) bool {
	asker, canAsk := file.(interface{ HasWriters() bool })
	return canAsk && time.Since(info.Changed) < WritebackTime && asker.HasWriters()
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
	// Foreign: it is someone else's, so its metadata cannot be set.
	Foreign bool
	// Sparse: it may have holes.
	Sparse bool
	// Mount: it is known to be a mount point.
	Mount bool
	// HasWriters: it was open for writing when it was opened to be read, as far as the system tells.
	HasWriters bool
	// LinksToDir: it is the kind of link that a DirLinker makes.
	LinksToDir bool
	Perm       fs.FileMode
	Owner      Owner
	Size       int64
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
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, path.Join("/", filepath.ToSlash(spelt)))
	return ID{Device: ^volume, Inode: hash.Sum64()}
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

// VolumeCaps says what a volume stores, and how far its inode numbers can be
// trusted. The zero value suits a volume of which nothing is known.
type VolumeCaps struct {
	IDs        IDKind
	ChangeTime ChangeTimeKind
	// HidesMappedWrites: a write through a memory map may move no time at all, as on tmpfs.
	HidesMappedWrites bool
	// FixedModes: permissions are not stored.
	FixedModes bool
	// ReadOnlyFlag: of a file's permissions, whether its owner may write is stored all the same.
	ReadOnlyFlag bool
	// TimeStep, unless zero, is the precision of times on a volume that keeps no ctime.
	TimeStep time.Duration
	// Mount tells this mount of the volume from others since the boot, where the system can.
	Mount uint64
	// Identity tells two drives apart that take turns at one mount point. It is the
	// same for one drive across mounts and boots, or zero where it cannot be known.
	Identity uint64
	// Overlay: it is an overlay filesystem, as a container's own files are.
	Overlay bool
}

// WritebackTime is the age by which a system has written changed data to its device.
// Linux takes about 35 seconds, unless the device is slow or it is saving power.
const WritebackTime = 10 * time.Minute

// ChangeTimeKind says whether a volume keeps a change time, which no writer can set back.
type ChangeTimeKind uint8

const (
	// ChangeTimeUnsure may only repeat the modification time, as on sshfs and rclone's mounts.
	ChangeTimeUnsure ChangeTimeKind = iota
	// ChangeTimeNone is made up: FAT, and images such as squashfs.
	ChangeTimeNone
	ChangeTimeKept
)

func (v *VolumeCaps) HasChangeTime(file *Info) bool {
	if v.ChangeTime == ChangeTimeUnsure {
		return !file.Changed.IsZero() && !file.Changed.Equal(file.Modified)
	}
	return v.ChangeTime == ChangeTimeKept
}

func (v *VolumeCaps) ShowsWrites(file *Info) bool {
	return v.HasChangeTime(file) && !v.HidesMappedWrites
}

// CanSyncWhole reports whether a VolumeSyncer can be trusted here. FUSE ignores the call,
// and Linux reports its errors only from 5.8 on, as it does the mount.
func (v *VolumeCaps) CanSyncWhole() bool { return v.IDs.Unique() && v.Mount != 0 }

// FATCaps describes FAT and exFAT, whose drivers differ in how finely they store times.
func FATCaps(step time.Duration) VolumeCaps {
	return VolumeCaps{IDs: IDsNone, ChangeTime: ChangeTimeNone, FixedModes: true, TimeStep: step}
}

// IDKind says what the IDs of a volume prove.
type IDKind uint8

const (
	// IDsUnsure may repeat or change, and the volume may be a view of another:
	// FUSE, network mounts and most of afero.
	IDsUnsure IDKind = iota
	// IDsNone are made up anew whenever a file is looked at after a while: FAT.
	IDsNone
	// IDsLayered tell the volume's own entries apart, but it shows directories
	// of other volumes under new ones: overlayfs.
	IDsLayered
	// IDsStable are unique and lasting, and no other stable volume shows the same entry.
	IDsStable
)

// Unique reports whether two entries of the volume are one exactly if their IDs are equal.
func (k IDKind) Unique() bool { return k >= IDsLayered }

// Replaced reports whether a directory's name has come to lead to another one.
// Where inode numbers change by themselves, only another device shows that.
func (k IDKind) Replaced(was, now ID) bool {
	if k.Unique() {
		return was != now
	}
	return was.Device != now.Device
}

// StepOf returns the coarsest precision in use that a time could have been stored with.
func StepOf(t time.Time) time.Duration {
	fraction := time.Duration(t.Nanosecond())
	for _, step := range [...]time.Duration{time.Second, 10 * time.Millisecond, time.Millisecond, time.Microsecond, 100} {
		if fraction%step == 0 {
			return step
		}
	}
	return time.Nanosecond
}
