//go:build !linux

package fsys

import (
	"io"
	"io/fs"
)

// ReadACL finds none: only those of Linux are read.
func ReadACL(io.Closer, string, fs.FileMode) ACL { return "" }

// WriteACL does nothing.
func WriteACL(io.Closer, ACL) error { return nil }
