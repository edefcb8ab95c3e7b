//go:build !linux && !darwin && !freebsd && !windows

package fsys

// volumeOf assumes nothing, which is safe on any volume.
func volumeOf(uintptr) VolumeCaps { return VolumeCaps{} }
