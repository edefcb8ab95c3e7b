package virtual

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/fsys"
)

// writeTree is a filesystem that is written by slash-separated paths.
type writeTree interface {
	readTree
	OpenFile(path string, flag int, perm fs.FileMode) (afero.File, error)
	Mkdir(path string, perm fs.FileMode) error
	Symlink(target, path string) error
	Rename(from, to string) error
	Remove(path string) error
	Chmod(path string, mode fs.FileMode) error
	Lchown(path string, user, group int) error
	Chtimes(path string, accessed, modified time.Time) error
}

// genericWriteDir is a WriteDir on a writeTree.
type genericWriteDir struct {
	genericDir
	writes   writeTree
	renaming *sync.Mutex
}

func newGenericWriteDir(tree writeTree, path string, renaming *sync.Mutex) genericWriteDir {
	return genericWriteDir{genericDir: genericDir{tree: tree, path: path}, writes: tree, renaming: renaming}
}

func (d genericWriteDir) OpenDir(name string) (fsys.Dir, error) {
	if _, err := d.expect(name, fsys.Directory); err != nil {
		return nil, err
	}
	return newGenericWriteDir(d.writes, d.pathOf(name), d.renaming), nil
}

func (d genericWriteDir) Mkdir(name string, perm fs.FileMode) error {
	return d.writes.Mkdir(d.pathOf(name), perm)
}

func (d genericWriteDir) Create(name string, perm fs.FileMode) (fsys.Writer, error) {
	file, err := d.writes.OpenFile(d.pathOf(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	return genericWriter{File: file, tree: d.writes, path: d.pathOf(name)}, nil
}

func (d genericWriteDir) Symlink(target, name string) error {
	return d.writes.Symlink(target, d.pathOf(name))
}

func (d genericWriteDir) Rename(from, to string) error {
	return fsys.RenameIfFree(d, d.renaming, from, to)
}

func (d genericWriteDir) Replace(from, to string) error {
	info, err := d.Stat(to)
	if err == nil && info.Type == fsys.Directory {
		return syscall.EISDIR
	}
	return d.writes.Rename(d.pathOf(from), d.pathOf(to))
}

func (genericWriteDir) Link(string, fsys.WriteDir, string) error { return errors.ErrUnsupported }

func (d genericWriteDir) Remove(name string) error {
	info, err := d.Stat(name)
	if err != nil {
		return err
	}
	if info.Type == fsys.Directory {
		return syscall.EISDIR
	}
	return d.writes.Remove(d.pathOf(name))
}

func (d genericWriteDir) RemoveDir(name string) error {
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
	return d.writes.Remove(d.pathOf(name))
}

func (d genericWriteDir) Retouch(name string, meta fsys.Meta) error {
	info, err := d.expect(name, fsys.File)
	if err != nil {
		return err
	}
	if info.Shared {
		return fsys.ErrReplaced
	}
	err = setMeta(d.writes, d.pathOf(name), meta)
	if err != nil || !meta.Flush {
		return err
	}
	return d.flush(d.pathOf(name))
}

func (d genericWriteDir) Chown(name string, owner fsys.Owner) error {
	user, group := owner.Numbers()
	return d.writes.Lchown(d.pathOf(name), user, group)
}

func (d genericWriteDir) SetPerm(perm fs.FileMode) error {
	file, err := d.tree.Lstat(d.path)
	if err != nil {
		return err
	}
	if file.Mode().Perm() == perm || d.Volume().FixedModes {
		return nil
	}
	special := file.Mode() & (fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky)
	return fsys.Tolerate(d.writes.Chmod(d.path, special|perm))
}

func (d genericWriteDir) Sync() error { return tolerateUnflushable(d.flush(d.path)) }

func (d genericWriteDir) flush(path string) error {
	file, err := d.writes.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(file)
	return file.Sync()
}

type genericWriter struct {
	afero.File
	tree writeTree
	path string
}

// Finish sets the metadata after closing, because MemMapFs renews the time on
// Close. To be flushed with the bytes, it is also set before.
func (w genericWriter) Finish(meta fsys.Meta) error {
	var flushErr error
	if meta.Flush {
		flushErr = w.flush(meta)
	}
	closeErr := w.Close()
	if err := cmp.Or(flushErr, closeErr); err != nil {
		return err
	}
	return setMeta(w.tree, w.path, meta)
}

func (w genericWriter) flush(meta fsys.Meta) error {
	if err := setMeta(w.tree, w.path, meta); err != nil {
		return err
	}
	return w.Sync()
}

func setMeta(tree writeTree, path string, meta fsys.Meta) (err error) {
	if meta.Owner != (fsys.Owner{}) {
		user, group := meta.Owner.Numbers()
		err = tree.Lchown(path, user, group)
	}
	if err == nil && !meta.Modified.IsZero() {
		err = fsys.Tolerate(tree.Chtimes(path, time.Now(), meta.Modified))
	}
	// The mode comes last, since under Wine setting a time makes a file writable.
	if err == nil && !meta.KeepPerm {
		err = fsys.Tolerate(tree.Chmod(path, meta.Perm))
	}
	return err
}
