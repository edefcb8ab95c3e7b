//go:build unix || windows

package virtual

import (
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
)

// Many an afero.Fs hands out the disk's own files, of which package disk knows more.
var (
	newDisk             = disk.New
	volumeOf            = disk.VolumeOf
	tolerateUnflushable = disk.TolerateUnflushable
)

// withSystemFacts adds what only the operating system knows, and reports whether file came from it.
func withSystemFacts(info fsys.Info, file fs.FileInfo) (fsys.Info, bool) {
	fromSystem := disk.AddSystemFacts(&info, file)
	return info, fromSystem
}
