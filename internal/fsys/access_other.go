//go:build !unix

package fsys

func hasSetgid(Dir) bool { return false }
func addSetgid(WriteDir) {}
