package virtual

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/fsys"
)

// Provider is an afero.Fs that stands for a Writable. It lets the tests put any
// backend behind the public API.
type Provider interface {
	Backend() fsys.Writable
}

// FromAfero adapts an afero.Fs. Nil, and a bare OsFs, are the disk. Files that
// have no identity of their own are known by their paths on a volume of the given number.
func FromAfero(on afero.Fs, volume uint64) fsys.Writable {
	switch on := on.(type) {
	case nil, *afero.OsFs, afero.OsFs:
		return newDisk()
	case Provider:
		return on.Backend()
	}
	_, isMemMapFs := on.(*afero.MemMapFs)
	return withDiskHandles(&aferoFS{fs: on, volume: volume, isMemMapFs: isMemMapFs})
}

// FromAferoSource is FromAfero for a filesystem that is only a source. Its entries
// that have no permissions, such as an overlay's virtual directories, get the usual ones.
func FromAferoSource(on afero.Fs, volume uint64) fsys.Filesystem {
	adapted := FromAfero(on, volume)
	if source, ok := adapted.(*aferoFS); ok {
		source.fillsInPerms = true
	}
	return adapted
}

// aferoFS is a Writable on any afero.Fs. It passes on slash-separated paths on
// every system, since the filesystem may be a remote one.
type aferoFS struct {
	fs           afero.Fs
	volume       uint64
	isMemMapFs   bool
	fillsInPerms bool

	renaming sync.Mutex
	// writesToMemory says that the last file to be created was a MemMapFs's own.
	writesToMemory atomic.Bool
	// cannotOverwrite says that Rename has been found to need a free name.
	cannotOverwrite atomic.Bool
}

func (a *aferoFS) Caps() fsys.FSCaps {
	return fsys.FSCaps{Concurrent: a.isMemMapFs, InMemory: a.isMemMapFs, LinksInPaths: true}
}

// RealPath leaves links to the filesystem: afero cannot say where they lead.
func (a *aferoFS) RealPath(path string) (string, error) {
	path = filepath.Clean(path)
	_, err := a.fs.Stat(filepath.ToSlash(path))
	return path, err
}

func (a *aferoFS) Stat(path string) (fsys.Info, error) {
	file, err := a.fs.Stat(filepath.ToSlash(path))
	if err != nil {
		return fsys.Info{}, err
	}
	return a.describe(file, path), nil
}

func (a *aferoFS) describe(file fs.FileInfo, path string) fsys.Info {
	info := describe(file, a.volume, path)
	if a.fillsInPerms && info.Perm == 0 && file.Sys() == nil {
		info.Perm = usualPerm(info.Type)
	}
	return info
}

func (a *aferoFS) OpenRoot(path string) (fsys.Dir, error) {
	return a.handle(filepath.ToSlash(path)), nil
}

func (a *aferoFS) handle(path string) aferoDir {
	tree := &aferoTree{aferoFS: a, dir: path}
	return aferoDir{genericDir: genericDir{tree: tree, path: path}, afero: tree}
}

// MkdirAll makes each level itself, since MemMapFs would give the parents no
// permissions. The root of a BasePathFs may be missing too.
func (a *aferoFS) MkdirAll(path string, perm fs.FileMode) error {
	_, err := a.fs.Stat(filepath.ToSlash(path))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if parent := filepath.Dir(path); parent != path {
		if err := a.MkdirAll(parent, perm); err != nil {
			return err
		}
	}
	return a.fs.MkdirAll(filepath.ToSlash(path), perm&0o755) // Most have no umask.
}

// TryLock takes the disk's lock, if the filesystem hands out the disk's own directory.
func (a *aferoFS) TryLock(path string) (io.Closer, error) {
	dir, err := a.fs.Open(filepath.ToSlash(path))
	if err != nil {
		return fsys.NoLock{}, nil // Reading it will fail too, and say more.
	}
	defer fsys.CloseQuietly(dir)
	onDisk, ok := unwrapBasePath(dir).(*os.File)
	if ok && runtime.GOARCH != "wasm" { // There, the disk is an afero.Fs itself.
		if diskPath, err := newDisk().RealPath(onDisk.Name()); err == nil {
			return newDisk().TryLock(diskPath)
		}
	}
	return fsys.NoLock{}, nil
}

// aferoDir is a WriteDir on an aferoTree. It goes by paths.
//
// Accepted race: a link that takes the place of a directory after a look is followed.
type aferoDir struct {
	genericDir
	afero *aferoTree
}

func (d aferoDir) OpenDir(name string) (fsys.Dir, error) {
	if _, err := d.expect(name, fsys.Directory); err != nil {
		return nil, err
	}
	return d.afero.handle(d.pathOf(name)), nil
}

func (d aferoDir) Volume() fsys.VolumeCaps {
	if d.afero.isMemMapFs {
		return fsys.VolumeCaps{IDs: fsys.IDsStable}
	}
	return d.genericDir.Volume()
}

func (d aferoDir) Mkdir(name string, perm fs.FileMode) error {
	err := d.afero.fs.Mkdir(d.pathOf(name), perm)
	return d.afero.nameTakenOr(err, d.pathOf(name))
}

func (d aferoDir) Create(name string, perm fs.FileMode) (fsys.Writer, error) {
	at := d.pathOf(name)
	file, err := d.afero.fs.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, d.afero.nameTakenOr(err, at)
	}
	d.afero.writesToMemory.Store(memoryFile(file) != nil)
	return aferoWriter{File: file, dir: d, name: name}, nil
}

// Symlink reads the link back, because BasePathFs rewrites its text.
func (d aferoDir) Symlink(target, name string) error {
	linker, ok := d.afero.fs.(afero.Linker)
	if !ok {
		return errors.ErrUnsupported
	}
	err := linker.SymlinkIfPossible(target, d.pathOf(name))
	if errors.Is(err, afero.ErrNoSymlink) {
		return errors.ErrUnsupported
	}
	if err != nil {
		return err
	}
	d.afero.links = nil
	if text, err := d.ReadLink(name); err == nil && text == target {
		return nil
	}
	return cmp.Or(d.afero.fs.Remove(d.pathOf(name)), errors.ErrUnsupported)
}

func (d aferoDir) Rename(from, to string) error {
	return fsys.RenameIfFree(&d.afero.renaming, d, to, func() error { return d.afero.Rename(d.pathOf(from), d.pathOf(to)) })
}

func (d aferoDir) Move(name string, into fsys.WriteDir, newName string) error {
	other, ok := into.(aferoDir)
	if !ok || other.afero.aferoFS != d.afero.aferoFS {
		return errors.ErrUnsupported
	}
	return fsys.RenameIfFree(&d.afero.renaming, other, newName, func() error {
		err := d.afero.Rename(d.pathOf(name), other.pathOf(newName))
		d.afero.links, other.afero.links = nil, nil
		return err
	})
}

func (d aferoDir) Replace(from, to string) error {
	info, err := d.Stat(to)
	if err == nil && info.Type == fsys.Directory {
		return syscall.EISDIR
	}
	return d.afero.Rename(d.pathOf(from), d.pathOf(to))
}

func (aferoDir) Link(string, fsys.WriteDir, string) error { return errors.ErrUnsupported }

// Remove takes no shortcut in looking for links: one that is overlooked would
// pass for a file that is already gone.
func (d aferoDir) Remove(name string) error {
	d.afero.alwaysLists = !d.afero.isMemMapFs
	info, err := d.Stat(name)
	if err != nil {
		return err
	}
	if info.Type == fsys.Directory {
		return syscall.EISDIR
	}
	return d.afero.Remove(d.pathOf(name))
}

func (d aferoDir) RemoveDir(name string) error {
	info, err := d.Stat(name)
	if err != nil {
		return err
	}
	if info.Type != fsys.Directory {
		return syscall.ENOTDIR
	}
	// MemMapFs would remove a directory that is not empty.
	entries, err := d.tree.ReadDir(d.pathOf(name))
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return syscall.ENOTEMPTY
	}
	return d.afero.Remove(d.pathOf(name))
}

func (d aferoDir) Retouch(name string, meta fsys.Meta) error {
	info, err := d.expect(name, fsys.File)
	if err != nil {
		return err
	}
	if info.Shared {
		return fsys.ErrReplaced
	}
	err = d.setMeta(name, meta, false)
	if err != nil || !meta.Flush {
		return err
	}
	return d.flush(d.pathOf(name))
}

// Chown leaves a link as it is, since afero's would follow it.
func (d aferoDir) Chown(name string, owner fsys.Owner) error {
	at := d.pathOf(name)
	file, err := d.tree.Lstat(at)
	if err != nil || fsys.TypeOf(file.Mode()) == fsys.Symlink {
		return err
	}
	user, group := owner.Numbers()
	if isInMemory(file) {
		// MemMapFs would store the -1 that means "as it is".
		old := d.tree.describe(file, at).Owner
		if user < 0 {
			user = int(old.User)
		}
		if group < 0 {
			group = int(old.Group)
		}
	}
	return d.afero.fs.Chown(at, user, group)
}

func (d aferoDir) SetPerm(perm fs.FileMode) error {
	file, err := d.tree.Lstat(d.path)
	if err != nil {
		return err
	}
	if fsys.PermOf(file.Mode()) == perm || d.Volume().FixedModes {
		return nil
	}
	special := file.Mode() & (fs.ModeSetuid | fs.ModeSetgid)
	return fsys.Tolerate(d.afero.Chmod(d.path, special|perm), d.Volume, false)
}

func (d aferoDir) Sync() error { return tolerateUnflushable(d.flush(d.path)) }

func (d aferoDir) flush(path string) error {
	file, err := d.afero.fs.Open(path) // The OpenFile of sftpfs would set the mode.
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(file)
	return file.Sync()
}

// aferoWriter is a Writer on an afero.File.
type aferoWriter struct {
	afero.File
	dir  aferoDir
	name string
}

func (w aferoWriter) Borrow() (int, func()) { return descriptor(w.File), func() {} }

// Finish sets the metadata after closing, because MemMapFs renews the time on
// Close. To be flushed with the bytes, it is also set before.
func (w aferoWriter) Finish(meta fsys.Meta) (err error) {
	if meta.Flush {
		err = cmp.Or(w.dir.setMeta(w.name, meta, true), w.Sync())
	}
	if err := cmp.Or(err, w.Close()); err != nil {
		return err
	}
	return w.dir.setMeta(w.name, meta, true)
}

func (d aferoDir) setMeta(name string, meta fsys.Meta, isNew bool) (err error) {
	path := d.pathOf(name)
	if meta.Owner != (fsys.Owner{}) {
		err = d.Chown(name, meta.Owner)
	}
	if err == nil && !meta.Modified.IsZero() {
		err = fsys.Tolerate(d.afero.fs.Chtimes(path, time.Now(), meta.Modified), d.Volume, isNew)
	}
	// The mode comes last, since under Wine setting a time makes a file writable.
	if err == nil && !meta.KeepPerm {
		err = fsys.Tolerate(d.afero.Chmod(path, meta.Perm), d.Volume, isNew)
	}
	return err
}
