//go:build unix && !linux

package disk

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// searchOnly would open a directory without the right to list it.
const searchOnly = 0

func (d *nativeDir) List() ([]fsys.Entry, error)         { return d.posixList() }
func (d *nativeDir) Stat(name string) (fsys.Info, error) { return d.posixStat(name) }

func (f *nativeFile) setModified(modified time.Time) error { return f.posixSetModified(modified) }

func (n *native) statPath(path string, flags int) (fsys.Info, error) {
	return n.posixStatPath(path, flags)
}
