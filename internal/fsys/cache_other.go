//go:build !linux

package fsys

// DropCached does nothing here. On Linux it frees the memory that caches a part of a file.
func DropCached(Reader, int64, int64) {}
