//go:build unix && !openbsd && !netbsd && !solaris

package disk

import "golang.org/x/sys/unix"

// FreeSpace returns how many more bytes an ordinary user can store on the volume
// of a path that exists, if the volume says.
func FreeSpace(path string) (bytes int64, ok bool) {
	var volume unix.Statfs_t
	if unix.Statfs(path, &volume) != nil || volume.Blocks == 0 {
		return 0, false
	}
	return max(int64(volume.Bavail), 0) * int64(volume.Bsize), true //nolint:unconvert,nolintlint // The widths depend on the system.
}
