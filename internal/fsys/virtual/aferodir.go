package virtual

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/fsys"
)

// aferoDir is a WriteDir on an aferoTree.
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
	return aferoWriter{File: file, dir: d, path: at}, nil
}

func (d aferoDir) Symlink(target, name string) error {
	return d.afero.Symlink(target, d.pathOf(name))
}

func (d aferoDir) Rename(from, to string) error {
	return fsys.RenameIfFree(d, &d.afero.renaming, from, to)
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
	err = d.setMeta(d.pathOf(name), meta, false)
	if err != nil || !meta.Flush {
		return err
	}
	return d.flush(d.pathOf(name))
}

func (d aferoDir) Chown(name string, owner fsys.Owner) error {
	return d.afero.Lchown(d.pathOf(name), owner)
}

func (d aferoDir) SetPerm(perm fs.FileMode) error {
	file, err := d.tree.Lstat(d.path)
	if err != nil {
		return err
	}
	if file.Mode().Perm() == perm || d.Volume().FixedModes {
		return nil
	}
	special := file.Mode() & (fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky)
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

type aferoWriter struct {
	afero.File
	dir  aferoDir
	path string
}

func (w aferoWriter) Control(do func(fd uintptr)) { control(w.File, do) }

// Finish sets the metadata after closing, because MemMapFs renews the time on
// Close. To be flushed with the bytes, it is also set before.
func (w aferoWriter) Finish(meta fsys.Meta) error {
	var flushErr error
	if meta.Flush {
		flushErr = w.flush(meta)
	}
	closeErr := w.Close()
	if err := cmp.Or(flushErr, closeErr); err != nil {
		return err
	}
	return w.dir.setMeta(w.path, meta, true)
}

func (w aferoWriter) flush(meta fsys.Meta) error {
	if err := w.dir.setMeta(w.path, meta, true); err != nil {
		return err
	}
	return w.Sync()
}

func (d aferoDir) setMeta(path string, meta fsys.Meta, isNew bool) (err error) {
	if meta.Owner != (fsys.Owner{}) {
		err = d.afero.Lchown(path, meta.Owner)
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
