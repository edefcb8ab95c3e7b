//go:build unix

package disk

// FreeSpace returns how many more bytes an ordinary user can store on the volume
// of a path that exists, if the volume says.
func FreeSpace(path string) (bytes int64, ok bool) {
	total, available, blockSize, err := blocksAt(path)
	if err != nil || total == 0 {
		return 0, false
	}
	return max(available, 0) * blockSize, true
}
