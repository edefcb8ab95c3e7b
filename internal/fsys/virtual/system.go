//go:build unix || windows

package virtual

import "github.com/treesync/treesync/internal/fsys/disk"

// Many an afero.Fs hands out the disk's own files, of which package disk knows more.
var (
	newDisk             = disk.New
	addSystemFacts      = disk.AddSystemFacts
	volumeOf            = disk.VolumeOf
	tolerateUnflushable = disk.TolerateUnflushable
)
