//go:build !unix && !windows

package virtual

import (
	"io/fs"
	"path/filepath"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/fsys"
)

// This file is for WebAssembly, which reaches its files through the os package alone.

func newDisk() fsys.Writable { return &osDisk{&aferoFS{fs: &afero.OsFs{}}} }

type osDisk struct{ fsys.Writable }

func (*osDisk) Caps() fsys.FSCaps { return fsys.FSCaps{Disk: true} }

func (*osDisk) RealPath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(resolved)
}

func addSystemFacts(*fsys.Info, fs.FileInfo) bool { return false }
func volumeOf(uintptr) fsys.VolumeCaps            { return fsys.VolumeCaps{} }
func tolerateUnflushable(error) error             { return nil }
