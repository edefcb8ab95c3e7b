//go:build unix && !linux && !darwin && !freebsd

package disk

import "github.com/treesync/treesync/internal/fsys"

// VolumeOf assumes nothing, which is safe on any volume.
func VolumeOf(uintptr) fsys.VolumeCaps { return fsys.VolumeCaps{} }
