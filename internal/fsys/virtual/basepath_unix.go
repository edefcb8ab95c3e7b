//go:build unix

package virtual

import (
	"errors"
	"reflect"
	"syscall"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
)

// diskFolder is a BasePathFs that lies directly on an OsFs, and so changes nothing but
// paths. Its directories get the disk's own handles, which take half the calls and work
// in parallel. Like the BasePathFs, they make no links, which could lead out of it.
type diskFolder struct {
	*aferoFS
	base *afero.BasePathFs
	disk fsys.Writable
}

// withDiskHandles returns a diskFolder if the filesystem is one, and else the filesystem.
func withDiskHandles(a *aferoFS) fsys.Writable {
	base, ok := a.fs.(*afero.BasePathFs)
	if !ok || !liesOnOsFs(base) {
		return a
	}
	if top, err := base.RealPath("/"); err != nil || top == "/" { // At the root, it can make links.
		return a
	}
	return &diskFolder{aferoFS: a, base: base, disk: disk.WithoutNewLinks()}
}

// liesOnOsFs looks at a field that nothing exports. If that moves, only speed is lost, and a test notices.
func liesOnOsFs(base *afero.BasePathFs) bool {
	source := reflect.ValueOf(base).Elem().FieldByName("source")
	return source.Kind() == reflect.Interface && !source.IsNil() && source.Elem().Type() == reflect.TypeFor[*afero.OsFs]()
}

func (*diskFolder) Caps() fsys.FSCaps {
	return fsys.FSCaps{Concurrent: true, CheapRename: true, LinksInPaths: true}
}

// OpenRoot leaves a file to afero, which can open it through a link as ".".
func (f *diskFolder) OpenRoot(path string) (fsys.Dir, error) {
	onDisk, err := f.base.RealPath(path)
	if err != nil {
		return nil, err
	}
	dir, err := f.disk.OpenRoot(onDisk)
	if errors.Is(err, syscall.ENOTDIR) {
		return f.aferoFS.OpenRoot(path)
	}
	return dir, err
}
