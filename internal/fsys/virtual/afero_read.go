package virtual

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/afero"
	"github.com/spf13/afero/mem"

	"github.com/treesync/treesync/internal/fsys"
)

var errNoReadLink = fmt.Errorf("%w: this filesystem cannot read a link, so follow or skip links", errors.ErrUnsupported)

// aferoTree is a writeTree on one directory of an afero.Fs and its entries. It
// evens out the ways in which afero's filesystems differ from a disk.
type aferoTree struct {
	*aferoFS
	dir string
	// links holds the directory's links by name, once it has been listed.
	links map[string]fs.DirEntry
	// alwaysLists looks for links even where the directory is in memory.
	alwaysLists bool
}

// pathOf finds an entry of the root under either spelling. In afero 1.15, MemMapFs
// keeps "a" and "/a" apart, but lists both in "." and in "/".
func (t *aferoTree) pathOf(name string) string {
	at := path.Join(t.dir, name)
	isRoot := t.dir == "." || t.dir == "/"
	if !isRoot || name == "." {
		return at
	}
	dir, err := t.fs.Stat(t.dir)
	if err != nil || !isInMemory(dir) {
		return at
	}
	for _, spelling := range []string{at, name, "/" + name} {
		file, err := t.fs.Stat(spelling)
		if err == nil && isInMemory(file) {
			return spelling
		}
	}
	return at
}

func (t *aferoTree) Open(at string) (fs.File, error) { return t.fs.Open(at) }

func (t *aferoTree) StatTarget(at string) (fs.FileInfo, error) { return t.fs.Stat(at) }

func (t *aferoTree) ReadDir(at string) ([]fs.DirEntry, error) {
	dir, err := t.fs.Open(at)
	if err != nil {
		return nil, err
	}
	defer fsys.CloseQuietly(dir)
	entries, err := readAll(dir)
	if err != nil {
		return nil, err
	}
	entries = firstOfEachName(entries)
	if at == t.dir {
		t.noteLinks(entries)
	}
	return entries, nil
}

func (t *aferoTree) noteLinks(entries []fs.DirEntry) {
	t.links = map[string]fs.DirEntry{}
	for _, entry := range entries {
		if typeOfEntry(entry) == fsys.Symlink {
			t.links[entry.Name()] = entry
		}
	}
}

// readAll prefers ReadDir, which is cheaper, and all that some directories support.
func readAll(dir afero.File) ([]fs.DirEntry, error) {
	if lister, ok := dir.(fs.ReadDirFile); ok {
		return lister.ReadDir(-1)
	}
	files, err := dir.Readdir(-1)
	entries := make([]fs.DirEntry, len(files))
	for i, file := range files {
		entries[i] = fs.FileInfoToDirEntry(file)
	}
	return entries, err
}

// Lstat follows the directory itself, since a root may be a link. A wrapper that
// only embeds afero.Fs has no Lstat, but its listings still show the links.
func (t *aferoTree) Lstat(at string) (fs.FileInfo, error) {
	if at == t.dir {
		return t.fs.Stat(at)
	}
	file, showsLinks, statErr := t.lstatIfPossible(at)
	if showsLinks {
		return file, statErr
	}
	if t.links == nil && t.mayBeLink(file, statErr) {
		if _, err := t.ReadDir(t.dir); err != nil {
			return nil, err
		}
	}
	if link, isLink := t.links[path.Base(at)]; isLink {
		return link.Info()
	}
	return file, statErr
}

// sftpLstater is the Lstat of sftpfs, which is no afero.Lstater.
type sftpLstater interface {
	Lstat(path string) (fs.FileInfo, error)
}

func (t *aferoTree) lstatIfPossible(at string) (file fs.FileInfo, showsLinks bool, err error) {
	switch on := t.fs.(type) {
	case afero.Lstater:
		return on.LstatIfPossible(at)
	case sftpLstater:
		file, err = on.Lstat(at)
		return file, true, err
	}
	file, err = t.fs.Stat(at)
	return file, false, err
}

// mayBeLink judges what Stat said of an entry. MemMapFs has no links, so its
// directories need not be listed.
func (t *aferoTree) mayBeLink(file fs.FileInfo, statErr error) bool {
	if t.alwaysLists {
		return true
	}
	if statErr == nil {
		return !isInMemory(file)
	}
	dir, err := t.fs.Stat(t.dir)
	return err != nil || !isInMemory(dir)
}

func isInMemory(file fs.FileInfo) bool {
	_, ok := file.(*mem.FileInfo)
	return ok
}

func (t *aferoTree) ReadLink(at string) (string, error) {
	reader, ok := t.fs.(afero.LinkReader)
	if !ok {
		return "", errNoReadLink
	}
	text, err := reader.ReadlinkIfPossible(at)
	if errors.Is(err, afero.ErrNoReadlink) {
		return "", errNoReadLink
	}
	return text, err
}

// ShowsDiskPath reports whether a location on an afero.Fs is what a path of the
// disk leads to. On Windows, where afero passes on no identity, only this tells.
func ShowsDiskPath(l *fsys.Location, diskPath string) bool {
	on, ok := l.FS.(*aferoFS)
	if !ok {
		return false
	}
	shown, shownErr := on.fs.Stat(filepath.ToSlash(l.Path))
	onDisk, diskErr := os.Stat(diskPath)
	return shownErr == nil && diskErr == nil && os.SameFile(shown, onDisk)
}
