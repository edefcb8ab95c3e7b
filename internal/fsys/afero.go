package fsys

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/afero"
)

// Provider is an afero.Fs that stands for a Writable. It lets the tests put any
// backend behind the public API.
type Provider interface {
	Backend() Writable
}

// FromAfero adapts an afero.Fs. Nil, and a bare OsFs, are the disk. Files that
// have no identity of their own are known by their paths on a volume of the given number.
func FromAfero(on afero.Fs, volume uint64) Writable {
	switch on := on.(type) {
	case nil, *afero.OsFs, afero.OsFs:
		return Disk()
	case Provider:
		return on.Backend()
	case *afero.MemMapFs:
		return &aferoFS{tree: memTree{aferoTree{on, volume}}, fs: on, concurrent: true}
	}
	return &aferoFS{tree: aferoTree{on, volume}, fs: on}
}

type aferoFS struct {
	tree       writeTree
	fs         afero.Fs
	concurrent bool
	renaming   sync.Mutex
}

func (a *aferoFS) Caps() FSCaps { return FSCaps{Concurrent: a.concurrent} }

// RealPath leaves links to the filesystem: afero cannot say where they lead.
func (a *aferoFS) RealPath(path string) (string, error) {
	path = filepath.Clean(path)
	_, err := a.fs.Stat(path)
	return path, err
}

func (a *aferoFS) Stat(path string) (Info, error) {
	file, err := a.fs.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return a.tree.describe(file, path), nil
}

func (a *aferoFS) OpenRoot(path string) (Dir, error) {
	return newGenericWriteDir(a.tree, filepath.ToSlash(path), &a.renaming), nil
}

// MkdirAll makes each level itself, since MemMapFs would give the parents no permissions.
func (a *aferoFS) MkdirAll(path string) error {
	if _, err := a.fs.Stat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return err
	}
	if err := a.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	return a.fs.MkdirAll(path, 0o755)
}

func (*aferoFS) TryLock(string) (io.Closer, error) { return nothingToClose{}, nil }

type nothingToClose struct{}

func (nothingToClose) Close() error { return nil }

// aferoTree is a writeTree on any afero.Fs.
type aferoTree struct {
	afero.Fs
	volume uint64
}

func (t aferoTree) describe(file fs.FileInfo, path string) Info {
	return describe(file, t.volume, path)
}
func (t aferoTree) Open(path string) (fs.File, error) { return t.Fs.Open(path) }

func (t aferoTree) ReadDir(path string) ([]fs.DirEntry, error) {
	files, err := afero.ReadDir(t.Fs, path)
	entries := make([]fs.DirEntry, len(files))
	for i, file := range files {
		entries[i] = fs.FileInfoToDirEntry(file)
	}
	return entries, err
}

func (t aferoTree) Lstat(path string) (fs.FileInfo, error) {
	if lstater, ok := t.Fs.(afero.Lstater); ok {
		file, _, err := lstater.LstatIfPossible(path)
		return file, err
	}
	return t.Stat(path)
}

func (t aferoTree) ReadLink(path string) (string, error) {
	if reader, ok := t.Fs.(afero.LinkReader); ok {
		return reader.ReadlinkIfPossible(path)
	}
	return "", errors.ErrUnsupported
}

// Lchown leaves a link as it is, since afero's Chown would follow it.
func (t aferoTree) Lchown(path string, user, group int) error {
	file, err := t.Lstat(path)
	if err != nil || typeOf(file.Mode()) == Symlink {
		return err
	}
	return t.Chown(path, user, group)
}

// Symlink reads the link back, because BasePathFs rewrites its text.
func (t aferoTree) Symlink(target, path string) error {
	linker, ok := t.Fs.(afero.Linker)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := linker.SymlinkIfPossible(target, path); errors.Is(err, afero.ErrNoSymlink) {
		return errors.ErrUnsupported
	} else if err != nil {
		return err
	}
	if text, err := t.ReadLink(path); err != nil || text != target {
		return cmp.Or(t.Remove(path), errors.ErrUnsupported)
	}
	return nil
}

// memTree is a writeTree on a bare MemMapFs.
type memTree struct{ aferoTree }

// Rename moves a file by its bytes: MemMapFs scans all that it holds for each
// rename, which would make a sync quadratic.
func (t memTree) Rename(from, to string) error {
	file, err := t.Stat(from)
	if err != nil || file.IsDir() {
		return cmp.Or(err, t.Fs.Rename(from, to))
	}
	content, err := afero.ReadFile(t.Fs, from)
	if err != nil {
		return err
	}
	moved, err := t.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, file.Mode())
	if err != nil {
		return err
	}
	_, err = moved.Write(content)
	meta := Meta{Perm: file.Mode().Perm(), Modified: file.ModTime()}
	return cmp.Or(err, genericWriter{File: moved, tree: t, path: to}.Finish(meta), t.Remove(from))
}
