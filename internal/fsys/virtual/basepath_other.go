//go:build !unix

package virtual

import "github.com/treesync/treesync/internal/fsys"

func withDiskHandles(a *aferoFS) fsys.Writable { return a }
