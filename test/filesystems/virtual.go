package filesystems

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/spf13/afero"
)

// VirtualDirs has directories like those of Hugo's mounts. They have no size, no
// identity and no lasting time. Once open they have no Stat and no Readdir, and
// ReadDir lists each name twice.
type VirtualDirs struct{ afero.Fs }

func (v VirtualDirs) Stat(name string) (fs.FileInfo, error) {
	file, err := v.Fs.Stat(name)
	if err == nil && file.IsDir() {
		return virtualInfo{file}, nil
	}
	return file, err
}

func (v VirtualDirs) Open(name string) (afero.File, error) {
	file, err := v.Fs.Open(name)
	if err != nil {
		return nil, err
	}
	if isDir, _ := afero.IsDir(v.Fs, name); isDir {
		return virtualDir{file}, nil
	}
	return file, nil
}

type virtualInfo struct{ fs.FileInfo }

func (virtualInfo) Size() int64        { panic("a virtual directory has no size") }
func (virtualInfo) ModTime() time.Time { return time.Now() }
func (virtualInfo) Sys() any           { return nil }

type virtualDir struct{ afero.File }

func (virtualDir) Stat() (fs.FileInfo, error)         { return nil, errors.New("isDir") }
func (virtualDir) Readdir(int) ([]fs.FileInfo, error) { panic("a virtual directory has only ReadDir") }

func (d virtualDir) ReadDir(count int) ([]fs.DirEntry, error) {
	entries, err := d.File.(fs.ReadDirFile).ReadDir(count)
	return slices.Concat(entries, entries), err
}
