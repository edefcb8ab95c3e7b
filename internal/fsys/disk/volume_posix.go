//go:build unix && !linux

package disk

import "github.com/treesync/treesync/internal/fsys"

// VolumeOf describes the volume of an open directory.
func VolumeOf(fd uintptr) fsys.VolumeCaps {
	caps := volumeTypes[volumeType(int(fd))]
	caps.SyncsWhole, caps.FineStamps = false, false // Only Linux has these.
	return caps
}
