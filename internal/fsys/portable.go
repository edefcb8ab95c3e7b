package fsys

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/afero"
)

// disk is what the native and the portable filesystem do alike.
type disk struct{}

func (disk) RealPath(path string) (string, error) {
	path, err := absolute(path)
	if err != nil {
		return "", err
	}
	// EvalSymlinks has no typed error for a loop.
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (disk) Stat(path string) (Info, error) {
	file, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return describe(file, 0, path), nil
}

func (disk) MkdirAll(path string) error { return os.MkdirAll(path, fs.ModePerm) }

// Portable returns the operating system's filesystem through os.Root, which
// every system has.
func Portable() Writable { return &portable{} }

type portable struct {
	disk
	renaming sync.Mutex
}

func (*portable) Caps() FSCaps { return FSCaps{Concurrent: true, Disk: true} }

func (p *portable) OpenRoot(path string) (Dir, error) {
	root, err := os.OpenRoot(path + "/.") // The dot keeps a FIFO from being opened.
	if err != nil {
		return nil, err
	}
	return p.handle(root, path), nil
}

func (p *portable) handle(root *os.Root, path string) *portableDir {
	return &portableDir{genericWriteDir: newGenericWriteDir(rootTree{root, path}, ".", &p.renaming), fs: p, root: root, path: path}
}

// portableDir gives each directory a Root of its own. A Root follows links, but
// never out of itself, so a link that is swapped in between a look and an
// operation can at worst redirect it within that one directory.
type portableDir struct {
	genericWriteDir
	fs   *portable
	root *os.Root
	path string
}

func (d *portableDir) OpenDir(name string) (Dir, error) {
	seen, err := d.expect(name, Directory)
	if err != nil {
		return nil, err
	}
	root, err := d.root.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	child := d.fs.handle(root, filepath.Join(d.path, name))
	if opened, err := child.Self(); err != nil || opened.ID != seen.ID {
		closeQuietly(child)
		return nil, ErrReplaced
	}
	return child, nil
}

func (d *portableDir) Close() error { return d.root.Close() }

// rootTree is a writeTree on one os.Root.
type rootTree struct {
	*os.Root
	path string
}

func (t rootTree) describe(file fs.FileInfo, name string) Info {
	return describe(file, 0, filepath.Join(t.path, name))
}

func (t rootTree) Open(name string) (fs.File, error) {
	return t.Root.OpenFile(name, os.O_RDONLY|nonBlocking, 0)
}

func (t rootTree) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	return t.Root.OpenFile(name, flag, perm)
}

// ReadDir avoids Root.FS, which rejects names that are not UTF-8.
func (t rootTree) ReadDir(name string) ([]fs.DirEntry, error) {
	dir, err := t.Root.Open(name + "/.")
	if err != nil {
		return nil, err
	}
	defer closeQuietly(dir)
	return dir.ReadDir(-1)
}

func (t rootTree) ReadLink(name string) (string, error) { return t.Readlink(name) }
