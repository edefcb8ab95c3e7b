package virtual

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"syscall"

	"github.com/treesync/treesync/internal/fsys"
)

// FromFS adapts an fs.FS. Its files are known by their paths on a volume of the
// given number, which must not be zero.
func FromFS(on fs.FS, volume uint64) fsys.Filesystem {
	tree := &ioTree{FS: on, volume: volume}
	switch on.(type) {
	case embed.FS, *embed.FS:
		tree.caps = fsys.FSCaps{Concurrent: true, Immutable: true}
	}
	return tree
}

// ioTree is both a Filesystem and a readTree.
type ioTree struct {
	fs.FS
	volume uint64
	caps   fsys.FSCaps
}

func (t *ioTree) Caps() fsys.FSCaps { return t.caps }

// RealPath follows a link that is the path's last name, as far as it stays in the tree.
func (t *ioTree) RealPath(given string) (string, error) {
	at := path.Clean(filepath.ToSlash(given))
	for range fsys.MaxLinks {
		file, err := t.Lstat(at)
		if err != nil || fsys.TypeOf(file.Mode()) != fsys.Symlink {
			return at, err
		}
		target, err := t.ReadLink(at)
		if err != nil {
			return "", err
		}
		at = path.Join(path.Dir(at), target)
		if path.IsAbs(target) || !filepath.IsLocal(at) {
			return "", fmt.Errorf("%w: the link leads out of its filesystem", fs.ErrInvalid)
		}
	}
	return "", syscall.ELOOP
}

func (t *ioTree) Stat(at string) (fsys.Info, error) {
	return genericDir{tree: t, path: filepath.ToSlash(at)}.Stat(".")
}

func (t *ioTree) OpenRoot(at string) (fsys.Dir, error) {
	return genericDir{tree: t, path: filepath.ToSlash(at)}, nil
}

func (t *ioTree) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(t.FS, path)
	return firstOfEachName(entries), err
}

func (t *ioTree) StatTarget(path string) (fs.FileInfo, error) { return fs.Stat(t.FS, path) }
func (t *ioTree) Lstat(path string) (fs.FileInfo, error)      { return fs.Lstat(t.FS, path) }
func (t *ioTree) ReadLink(path string) (string, error)        { return fs.ReadLink(t.FS, path) }

// describe makes what is not on a disk writable by its owner: embed.FS calls
// everything read-only, and fstest.MapFS gives no permissions by default.
func (t *ioTree) describe(file fs.FileInfo, path string) fsys.Info {
	info := describe(file, t.volume, path)
	isOnDisk := !info.Changed.IsZero()
	if isOnDisk {
		return info
	}
	if info.Perm == 0 {
		info.Perm = usualPerm(info.Type)
	}
	info.Perm |= 0o200
	return info
}

func usualPerm(t fsys.Type) fs.FileMode {
	if t == fsys.Directory {
		return 0o755
	}
	return 0o644
}
