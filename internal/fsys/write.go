package fsys

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
)

// TornError is an error after which part of a file could not be removed. It does
// not unwrap, so that the write is not tried again.
type TornError struct{ error }

// WriteFile makes a complete file, or leaves none, or returns a TornError. The
// write function may still change meta.
func WriteFile(dir WriteDir, name string, meta *Meta, write func(Writer) error) error {
	file, err := dir.Create(name, meta.Perm&^meta.Withheld)
	if err != nil {
		return err
	}
	if err = write(file); err != nil {
		CloseQuietly(file)
	} else {
		err = file.Finish(*meta)
	}
	if err == nil {
		return nil
	}
	if removeErr := dir.Remove(name); removeErr != nil {
		return TornError{err}
	}
	return err
}

// WriteLink makes a link of the same kind as its original, where there are two kinds.
func WriteLink(dir WriteDir, target, name string, original func() (Info, error)) error {
	if linker, hasKinds := dir.(DirLinker); hasKinds {
		info, err := original()
		if err == nil && info.LinksToDir {
			return linker.SymlinkToDir(target, name)
		}
	}
	return dir.Symlink(target, name)
}

// MakeDirs creates a directory that was located as missing, with the permissions
// less the umask, and locates it again. Missing parents get the usual ones.
func MakeDirs(at *Location, perm fs.FileMode, flush bool) (*Location, error) {
	if at.Exists() {
		return at, nil
	}
	on := at.Writable()
	if err := on.MkdirAll(filepath.Dir(at.Path), fs.ModePerm); err != nil {
		return nil, err
	}
	if err := on.MkdirAll(at.Path, perm); err != nil {
		return nil, err
	}
	made, err := Locate(at.FS, at.Path)
	if err != nil {
		return nil, err
	}
	if made.Path != at.Path || made.Info.Type != Directory {
		return nil, ErrReplaced // A link has appeared on the way, to a place that no guard has seen.
	}
	var cursor WriteCursor
	defer cursor.Close()
	for was, now := at, made; flush && !was.Exists() && len(was.Ancestors) > 0; {
		was, _ = was.Parent()
		now, _ = now.Parent()
		dir, err := cursor.EnterToWrite(RootRef(now, now.Path))
		if err == nil {
			err = dir.Sync()
		}
		if err != nil {
			return nil, err
		}
	}
	return made, nil
}

// ErrReadOnly reports a write to a filesystem that can only be a source, such as an fs.FS.
var ErrReadOnly = errors.New("the filesystem cannot be written")

// WriteCursor is a Cursor for a tree that the run may change. Whoever holds only a
// Cursor, as the readers of a source do, has no way to a WriteDir.
type WriteCursor struct{ Cursor }

// EnterToWrite is Enter, for a handle that may write.
func (c *WriteCursor) EnterToWrite(ref *DirRef) (WriteDir, error) {
	return toWrite(c.Enter(ref))
}

// OpenToWrite opens a directory by its path, for writing in it. The caller closes it.
func OpenToWrite(on Writable, path string) (WriteDir, error) { return toWrite(on.OpenRoot(path)) }

// toWrite is the one place where a handle gains the right to write.
func toWrite(dir Dir, err error) (WriteDir, error) {
	if err != nil {
		return nil, err
	}
	writable, ok := dir.(WriteDir)
	if !ok {
		return nil, ErrReadOnly
	}
	return writable, nil
}

// Writable returns the location's filesystem, for writing. If that can only be
// read, every attempt fails with ErrReadOnly.
func (l *Location) Writable() Writable {
	if on, ok := l.FS.(Writable); ok {
		return on
	}
	return readOnly{l.FS}
}

type readOnly struct{ Filesystem }

func (readOnly) MkdirAll(string, fs.FileMode) error { return ErrReadOnly }
func (readOnly) TryLock(string) (io.Closer, error)  { return nil, ErrReadOnly }

// RenameIfFree calls replace, a rename that would overwrite, unless the directory has
// the new name. The mutex keeps our own workers from racing for a name.
//
// Accepted race: another process can take the name between the look and the rename.
func RenameIfFree(renaming *sync.Mutex, into Dir, newName string, replace func() error) error {
	renaming.Lock()
	defer renaming.Unlock()
	_, err := into.Stat(newName)
	if err == nil {
		return fs.ErrExist
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return replace()
}
