package virtual

import (
	"cmp"
	"errors"
	"os"
	"path"

	"github.com/spf13/afero"
	"github.com/spf13/afero/mem"

	"github.com/treesync/treesync/internal/fsys"
)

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
	t.forgetLink(to)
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
