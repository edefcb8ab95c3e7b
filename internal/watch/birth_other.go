//go:build !linux

package watch

// birthTime is not needed on APFS and NTFS, which do not use a file's number again.
func birthTime(string) uint64 { return 0 }
