package virtual

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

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
	return &aferoFS{fs: on, volume: volume, isMemMapFs: isMemMapFs}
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
	return fsys.FSCaps{Concurrent: a.isMemMapFs, LinksInPaths: true}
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
