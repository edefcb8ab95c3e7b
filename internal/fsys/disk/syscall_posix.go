//go:build unix && !linux

package disk

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

const (
	statFlags = unix.AT_SYMLINK_NOFOLLOW
	// searchOnly would open a directory without the right to list it.
	searchOnly = 0
)

func (d *nativeDir) List() ([]fsys.Entry, error)         { return d.posixList() }
func (d *nativeDir) Stat(name string) (fsys.Info, error) { return d.posixStat(name) }
func (d *nativeDir) unlink(name string, flags int) error { return d.posixUnlink(name, flags) }

func (d *nativeDir) open(name string, flags int, perm fs.FileMode) (int, error) {
	return d.posixOpen(name, flags, perm)
}

func (f *nativeFile) setModified(modified time.Time) error { return f.posixSetModified(modified) }
