package virtual

import (
	"cmp"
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

// aferoTree reaches one directory of an afero.Fs, and its entries, by path. It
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

var (
	errStillThere = errors.New("the filesystem still shows it, perhaps from a read-only layer")
	errNotRenamed = errors.New("the filesystem ignored the rename")
)

func (t *aferoTree) exists(at string) bool {
	_, err := t.Lstat(at)
	return err == nil
}

// nameTakenOr makes the error of a creation fs.ErrExist if that is its cause.
// SFTP says only "failure".
func (t *aferoTree) nameTakenOr(err error, at string) error {
	if err != nil && t.exists(at) {
		return fs.ErrExist
	}
	return err
}

// Remove looks afterwards. A layered filesystem says "done", or "does not exist",
// of a file that lives on in a lower layer.
func (t *aferoTree) Remove(at string) error {
	err := t.fs.Remove(at)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	delete(t.links, path.Base(at))
	if t.exists(at) {
		return errStillThere
	}
	return err
}

func (t *aferoTree) Chmod(at string, mode fs.FileMode) error {
	err := t.fs.Chmod(at, mode)
	if native := filepath.FromSlash(at); native != at && errors.Is(err, fs.ErrNotExist) {
		return t.fs.Chmod(native, mode) // In afero 1.15, MemMapFs's Chmod alone needs backslashes on Windows.
	}
	return err
}

// Rename replaces whatever has the new name, on every filesystem.
func (t *aferoTree) Rename(from, to string) error {
	file, err := t.Lstat(from)
	if err != nil {
		return err
	}
	if t.writesToMemory.Load() && !file.IsDir() && isInMemory(file) {
		moved := t.describe(file, from)
		if t.copyInMemory(from, to, moved) == nil {
			return t.fs.Remove(from)
		}
	}
	if err := t.renameOver(from, to); err != nil {
		return err
	}
	delete(t.links, path.Base(to))
	if fsys.TypeOf(file.Mode()) == fsys.Symlink {
		t.links = nil
	}
	// RegexpFs says "done" of a directory. A change of case leaves the old name valid.
	if file.IsDir() && !t.exists(to) {
		return errNotRenamed
	}
	return nil
}

// copyInMemory stands in for MemMapFs's Rename, which scans all that the filesystem
// holds and would make a sync quadratic. Create either fails and leaves the old
// file, or gives a file in memory, where no write can fail.
func (t *aferoTree) copyInMemory(from, to string, info fsys.Info) error {
	content, err := afero.ReadFile(t.fs, from)
	if err != nil {
		return err
	}
	created, err := t.fs.Create(to)
	if err != nil {
		return err
	}
	file := memoryFile(created)
	if file == nil {
		fsys.CloseQuietly(created)
		return errors.ErrUnsupported
	}
	_, writeErr := file.Write(content)
	closeErr := created.Close()
	mem.SetMode(file.Data(), info.Perm)
	mem.SetModTime(file.Data(), info.Modified)
	mem.SetUID(file.Data(), int(info.Owner.User))
	mem.SetGID(file.Data(), int(info.Owner.Group))
	return cmp.Or(writeErr, closeErr)
}

// memoryFile returns the MemMapFs file that a handle is, or nil if it is none or
// something may stand between the two.
func memoryFile(handle afero.File) *mem.File {
	file, _ := unwrapBasePath(handle).(*mem.File)
	return file
}

// renameOver moves the old file aside first where Rename needs a free name, as
// over SFTP. For a moment the name then leads to nothing.
func (t *aferoTree) renameOver(from, to string) error {
	if !t.cannotOverwrite.Load() || !t.exists(to) {
		err := t.fs.Rename(from, to)
		if err == nil || !t.exists(to) || !t.refusesToOverwrite() {
			return err
		}
		t.cannotOverwrite.Store(true)
	}
	aside := t.tempPath()
	if err := t.fs.Rename(to, aside); err != nil {
		return err
	}
	if err := t.fs.Rename(from, to); err != nil {
		undoErr := t.fs.Rename(aside, to)
		return errors.Join(err, undoErr)
	}
	return t.fs.Remove(aside)
}

// refusesToOverwrite tries it with two empty files. SFTP's error does not say,
// and a rename that failed for another reason must leave the old file in place.
func (t *aferoTree) refusesToOverwrite() bool {
	first, second := t.tempPath(), t.tempPath()
	for _, at := range []string{first, second} {
		file, err := t.fs.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return false
		}
		fsys.CloseQuietly(file)
		defer func() { _ = t.fs.Remove(at) }() // Otherwise the next run sweeps it.
	}
	return t.fs.Rename(first, second) != nil
}

func (t *aferoTree) tempPath() string { return path.Join(t.dir, fsys.TempName(0)) }
