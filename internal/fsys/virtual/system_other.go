//go:build !unix && !windows

package virtual

import (
	"io/fs"
	"path/filepath"
	"syscall"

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

// withSystemFacts finds the ID by which the guards know the root behind an afero.Fs.
func withSystemFacts(info fsys.Info, file fs.FileInfo) (fsys.Info, bool) {
	stat, ok := file.Sys().(*syscall.Stat_t)
	if ok {
		info.ID = fsys.ID{Device: uint64(stat.Dev), Inode: stat.Ino}
	}
	return info, ok
}

func volumeOf(uintptr) fsys.VolumeCaps { return fsys.VolumeCaps{} }
func tolerateUnflushable(error) error  { return nil }
