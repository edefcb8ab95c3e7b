//go:build !linux

package fsys

import (
	"io"
	"io/fs"
)

func ReadACL(io.Closer, string, fs.FileMode) ACL { return "" }
func WriteACL(io.Closer, ACL) error              { return nil }
