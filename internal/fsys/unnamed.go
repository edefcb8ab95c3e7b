package fsys

import (
	"errors"
	"io/fs"
)

// UnnamedCreator is a WriteDir that can make a file which has no name yet. The system
// frees such a file when it is closed, even if the process is killed.
type UnnamedCreator interface {
	// CreateUnnamed returns a file that gets the name from Finish. It fails where the volume cannot do that.
	CreateUnnamed(name string, perm fs.FileMode) (Writer, error)
}

// WriteFileUnnamed is WriteFile for a file that takes long to write. Where it can, it
// names the file only once that is complete, so that a kill leaves nothing behind.
func WriteFileUnnamed(dir WriteDir, name string, meta *Meta, write func(Writer) error) error {
	creator, canCreate := dir.(UnnamedCreator)
	if !canCreate {
		return WriteFile(dir, name, meta, write)
	}
	file, err := creator.CreateUnnamed(name, meta.Perm&^meta.Withheld)
	if err != nil {
		return WriteFile(dir, name, meta, write) // That meets any real error again.
	}
	if err := write(file); err != nil {
		CloseQuietly(file)
		return err
	}
	err = file.Finish(*meta)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	if removeErr := dir.Remove(name); removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
		return TornError{err}
	}
	return err
}
