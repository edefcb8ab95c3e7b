package treetest

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
)

// Interceptor is called before each operation on a filesystem, with the
// operation's name and its path in the sandbox. An error replaces the operation.
type Interceptor func(op, path string) error

// Intercept puts an interceptor between the engine and the sandbox's files.
func (s *Sandbox) Intercept(before Interceptor) {
	s.Engine = Through(&spyFS{Writable: virtual.FromAfero(s.Engine, 0), before: func(op, at string) error {
		if len(at) > len(s.Root) {
			return before(op, filepath.ToSlash(at[len(s.Root)+1:]))
		}
		return before(op, "")
	}})
}

func call[T any](before Interceptor, op, path string, do func() (T, error)) (none T, err error) {
	if err := before(op, path); err != nil {
		return none, err
	}
	return do()
}

func (before Interceptor) then(op, path string, do func() error) error {
	if err := before(op, path); err != nil {
		return err
	}
	return do()
}

type spyFS struct {
	fsys.Writable
	before Interceptor
}

func (f *spyFS) RealPath(at string) (string, error) {
	return call(f.before, "resolve", at, func() (string, error) { return f.Writable.RealPath(at) })
}

func (f *spyFS) Stat(at string) (fsys.Info, error) {
	return call(f.before, "stat", at, func() (fsys.Info, error) { return f.Writable.Stat(at) })
}

func (f *spyFS) MkdirAll(at string, perm fs.FileMode) error {
	return f.before.then("mkdir", at, func() error { return f.Writable.MkdirAll(at, perm) })
}

func (f *spyFS) TryLock(at string) (io.Closer, error) {
	return call(f.before, "lock", at, func() (io.Closer, error) { return f.Writable.TryLock(at) })
}

func (f *spyFS) OpenRoot(at string) (fsys.Dir, error) {
	return spyOn(f.before, at, func() (fsys.Dir, error) { return f.Writable.OpenRoot(at) })
}

func spyOn(before Interceptor, at string, open func() (fsys.Dir, error)) (fsys.Dir, error) {
	dir, err := call(before, "opendir", at, open)
	if err != nil {
		return nil, err
	}
	return spyDir{WriteDir: dir.(fsys.WriteDir), before: before, path: at}, nil
}

type spyDir struct {
	fsys.WriteDir
	before Interceptor
	path   string
}

func (d spyDir) at(name string) string { return path.Join(d.path, name) }

func (d spyDir) List() ([]fsys.Entry, error) { return call(d.before, "list", d.path, d.WriteDir.List) }
func (d spyDir) Self() (fsys.Info, error)    { return call(d.before, "stat", d.path, d.WriteDir.Self) }
func (d spyDir) Sync() error                 { return d.before.then("flush", d.path, d.WriteDir.Sync) }

func (d spyDir) Stat(name string) (fsys.Info, error) {
	return call(d.before, "stat", d.at(name), func() (fsys.Info, error) { return d.WriteDir.Stat(name) })
}

func (d spyDir) OpenDir(name string) (fsys.Dir, error) {
	return spyOn(d.before, d.at(name), func() (fsys.Dir, error) { return d.WriteDir.OpenDir(name) })
}

func (d spyDir) ReadLink(name string) (string, error) {
	return call(d.before, "readlink", d.at(name), func() (string, error) { return d.WriteDir.ReadLink(name) })
}

func (d spyDir) Open(name string) (fsys.Reader, error) {
	file, err := call(d.before, "open", d.at(name), func() (fsys.Reader, error) { return d.WriteDir.Open(name) })
	return spyReader{Reader: file, before: d.before, path: d.at(name)}, err
}

func (d spyDir) Create(name string, perm fs.FileMode) (fsys.Writer, error) {
	file, err := call(d.before, "create", d.at(name), func() (fsys.Writer, error) { return d.WriteDir.Create(name, perm) })
	return spyWriter{Writer: file, before: d.before, path: d.at(name)}, err
}

func (d spyDir) Mkdir(name string, perm fs.FileMode) error {
	return d.before.then("mkdir", d.at(name), func() error { return d.WriteDir.Mkdir(name, perm) })
}

func (d spyDir) Symlink(target, name string) error {
	return d.before.then("symlink", d.at(name), func() error { return d.WriteDir.Symlink(target, name) })
}

func (d spyDir) Rename(from, to string) error {
	return d.before.then("rename", d.at(to), func() error { return d.WriteDir.Rename(from, to) })
}

func (d spyDir) Replace(from, to string) error {
	return d.before.then("rename", d.at(to), func() error { return d.WriteDir.Replace(from, to) })
}

// unwrap returns the handle that a spy stands before. A backend knows only its own handles.
func unwrap(dir fsys.WriteDir) fsys.WriteDir {
	if spy, isSpy := dir.(spyDir); isSpy {
		return spy.WriteDir
	}
	return dir
}

func (d spyDir) Move(name string, into fsys.WriteDir, newName string) error {
	return d.before.then("move", d.at(name), func() error { return d.WriteDir.Move(name, unwrap(into), newName) })
}

func (d spyDir) Link(name string, into fsys.WriteDir, newName string) error {
	return d.before.then("link", d.at(name), func() error { return d.WriteDir.Link(name, unwrap(into), newName) })
}

func (d spyDir) Remove(name string) error {
	return d.before.then("remove", d.at(name), func() error { return d.WriteDir.Remove(name) })
}

func (d spyDir) RemoveDir(name string) error {
	return d.before.then("remove", d.at(name), func() error { return d.WriteDir.RemoveDir(name) })
}

func (d spyDir) Retouch(name string, meta fsys.Meta) error {
	return d.before.then("retouch", d.at(name), func() error { return d.WriteDir.Retouch(name, meta) })
}

func (d spyDir) Chown(name string, owner fsys.Owner) error {
	return d.before.then("chown", d.at(name), func() error { return d.WriteDir.Chown(name, owner) })
}

func (d spyDir) SetPerm(perm fs.FileMode) error {
	return d.before.then("chmod", d.path, func() error { return d.WriteDir.SetPerm(perm) })
}

type spyReader struct {
	fsys.Reader
	before Interceptor
	path   string
}

func (r spyReader) Info() (fsys.Info, error) { return call(r.before, "stat", r.path, r.Reader.Info) }

func (r spyReader) Borrow() (int, func()) { return borrow(r.Reader, r.before("descriptor", r.path)) }
func (w spyWriter) Borrow() (int, func()) { return borrow(w.Writer, w.before("descriptor", w.path)) }
func (d spyDir) Borrow() (int, func())    { return borrow(d.WriteDir, d.before("descriptor", d.path)) }

// SyncVolume is called only for a volume whose handles have it.
func (d spyDir) SyncVolume() error {
	return d.before.then("flush-volume", d.path, func() error {
		if volume, ok := d.WriteDir.(fsys.VolumeSyncer); ok {
			return volume.SyncVolume()
		}
		return nil
	})
}

// Clone never clones, so that the copy goes on to CopyRange on any volume.
func (spyWriter) Clone(io.Reader) bool { return false }

// CopyRange copies half of the bytes before it fails, and then leaves the rest to the caller.
func (w spyWriter) CopyRange(src io.Reader, length int64) int64 {
	kernel, canCopy := w.Writer.(fsys.KernelCopier)
	reader, isSpy := src.(spyReader)
	if !canCopy || !isSpy {
		return 0
	}
	if w.before("copy-range", w.path) != nil {
		length /= 2
	}
	return kernel.CopyRange(reader.Reader, length)
}

// borrow passes a descriptor on, so that leases and ACLs work through a spy.
// After a fault it gives one on which every call fails.
func borrow(handle io.Closer, fault error) (fd int, release func()) {
	if holder, ok := handle.(fsys.Descriptor); ok && fault == nil {
		return holder.Borrow()
	}
	return -1, func() {}
}

func (r spyReader) Read(buffer []byte) (int, error) {
	return call(r.before, "read", r.path, func() (int, error) { return r.Reader.Read(buffer) })
}

func (r spyReader) Seek(offset int64, whence int) (int64, error) {
	if seeker, ok := r.Reader.(io.Seeker); ok {
		return seeker.Seek(offset, whence)
	}
	return 0, errors.ErrUnsupported
}

type spyWriter struct {
	fsys.Writer
	before Interceptor
	path   string
}

// Write gets half of the bytes out before it fails, as a full disk does.
func (w spyWriter) Write(buffer []byte) (int, error) {
	if err := w.before("write", w.path); err != nil {
		n, _ := w.Writer.Write(buffer[:len(buffer)/2])
		return n, err
	}
	return w.Writer.Write(buffer)
}

func (w spyWriter) Finish(meta fsys.Meta) error {
	op := "finish"
	if meta.Flush {
		op = "flush"
	}
	if err := w.before(op, w.path); err != nil {
		_ = w.Close()
		return err
	}
	return w.Writer.Finish(meta)
}
