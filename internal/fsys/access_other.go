//go:build !unix

package fsys

import "io/fs"

func hasSetgid(Dir) bool { return false }
func addSetgid(WriteDir) {}

// CopySetID does nothing where files have no setuid bit.
func CopySetID(Reader, Writer, fs.FileMode) bool { return false }
