//go:build unix && !linux && !darwin

package disk

import (
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

func (d *nativeDir) moveExclusive(name string, into *nativeDir, newName string) error {
	return d.posixMove(name, into, newName)
}

func flush(fd int) error { return retryCall(func() error { return unix.Fsync(fd) }) }

// storedPath returns "": only macOS can say how a path is stored.
func storedPath(*fsys.Location) string { return "" }
