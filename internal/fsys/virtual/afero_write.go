package virtual

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/fsys"
)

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

func (t *aferoTree) OpenFile(at string, flag int, perm fs.FileMode) (afero.File, error) {
	if flag == os.O_RDONLY {
		return t.fs.Open(at) // sftpfs's OpenFile sets the mode of any file that it opens.
	}
	file, err := t.fs.OpenFile(at, flag, perm)
	if err != nil {
		return nil, t.nameTakenOr(err, at)
	}
	t.writesToMemory.Store(memoryFile(file) != nil)
	return file, nil
}

func (t *aferoTree) Mkdir(at string, perm fs.FileMode) error {
	err := t.fs.Mkdir(at, perm)
	return t.nameTakenOr(err, at)
}

// Symlink reads the link back, because BasePathFs rewrites its text.
func (t *aferoTree) Symlink(target, at string) error {
	linker, ok := t.fs.(afero.Linker)
	if !ok {
		return errors.ErrUnsupported
	}
	err := linker.SymlinkIfPossible(target, at)
	if errors.Is(err, afero.ErrNoSymlink) {
		return errors.ErrUnsupported
	}
	if err != nil {
		return err
	}
	t.links = nil
	text, err := t.ReadLink(at)
	if err == nil && text == target {
		return nil
	}
	err = t.fs.Remove(at)
	return cmp.Or(err, errors.ErrUnsupported)
}

// Remove looks afterwards. A layered filesystem says "done", or "does not exist",
// of a file that lives on in a lower layer.
func (t *aferoTree) Remove(at string) error {
	err := t.fs.Remove(at)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	t.forgetLink(at)
	if t.exists(at) {
		return errStillThere
	}
	return err
}

// forgetLink keeps the listing true after a name was removed or replaced.
func (t *aferoTree) forgetLink(at string) { delete(t.links, path.Base(at)) }

func (t *aferoTree) Chmod(at string, mode fs.FileMode) error {
	err := t.fs.Chmod(at, mode)
	if native := filepath.FromSlash(at); native != at && errors.Is(err, fs.ErrNotExist) {
		return t.fs.Chmod(native, mode) // In afero 1.15, MemMapFs's Chmod alone needs backslashes on Windows.
	}
	return err
}

// Lchown leaves a link as it is, since afero's Chown would follow it.
func (t *aferoTree) Lchown(at string, user, group int) error {
	file, err := t.Lstat(at)
	if err != nil || fsys.TypeOf(file.Mode()) == fsys.Symlink {
		return err
	}
	if isInMemory(file) {
		// MemMapFs would store the -1 that means "as it is".
		old := t.describe(file, at).Owner
		if user < 0 {
			user = int(old.User)
		}
		if group < 0 {
			group = int(old.Group)
		}
	}
	return t.fs.Chown(at, user, group)
}

func (t *aferoTree) Chtimes(at string, accessed, modified time.Time) error {
	return t.fs.Chtimes(at, accessed, modified)
}
