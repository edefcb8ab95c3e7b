package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// Backup is a dated folder that mirrors the destination's directories, as far
// as something in them is saved. It is made when it is first needed.
type Backup struct {
	// Dir holds the dated folders, and Label is what messages call it.
	Dir   *fsys.Location
	Label string
	Fsync bool

	mu      sync.Mutex
	folder  *fsys.DirRef
	mirrors map[*fsys.DirRef]*fsys.DirRef
}

// backupError does not unwrap, so that no cause is mistaken for the entry's own.
type backupError struct{ cause error }

func (e backupError) Error() string {
	return fmt.Sprintf("left as it is, since it could not be backed up: %v", report.Cause(e.cause))
}

// Folder returns the path of the dated folder, or "" if none was made.
func (b *Backup) Folder() string {
	if b == nil || b.folder == nil {
		return ""
	}
	return b.folder.Label("")
}

func (b *Backup) liesIn(dest *fsys.Location) (inside bool) {
	if b != nil {
		_, inside = identity.Within(b.Dir, dest)
	}
	return inside
}

// save copies an entry of the destination into the folder, and leaves it in
// place: a file that is overwritten must never be missing from its name.
func (b *Backup) save(w *work.Worker, dir *fsys.DirRef, name string) error {
	if b == nil {
		return nil
	}
	info, err := w.Dest.Stat(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = b.saveEntry(w, dir, name, info)
	}
	if err != nil && !isStop(w, err) {
		return backupError{err}
	}
	return err
}

func (b *Backup) saveEntry(w *work.Worker, dir *fsys.DirRef, name string, info fsys.Info) error {
	b.mu.Lock()
	mirror, err := b.mirrorOf(w, dir)
	b.mu.Unlock()
	if err != nil {
		return err
	}
	from, err := w.Dest.EnterToWrite(dir)
	if err != nil {
		return err
	}
	into, err := w.Backup.EnterToWrite(mirror)
	if err != nil {
		return err
	}
	err = b.put(w, dir, from, into, name, info)
	if err == nil && b.Fsync {
		err = into.Sync()
	}
	return err
}

// put gives the backup its own name for an entry, or else a copy.
func (b *Backup) put(w *work.Worker, dir *fsys.DirRef, from, into fsys.WriteDir, name string, info fsys.Info) error {
	if info.Type == fsys.Directory {
		err := into.Mkdir(name, info.Perm|ownerAll)
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
		return err
	}
	if !info.Shared { // With other links, it could still change.
		if err := from.Link(name, into, name); err == nil {
			return nil
		}
	}
	switch info.Type {
	case fsys.File:
		return b.copyFile(w, dir, into, name)
	case fsys.Symlink:
		text, err := from.ReadLink(name)
		if err != nil {
			return err
		}
		return fsys.WriteLink(into, text, name, func() (fsys.Info, error) { return info, nil })
	}
	return errors.New("a FIFO, socket or device cannot be copied")
}

// copyFile goes by a temporary name, so that a kill leaves no torn file under the real one.
func (b *Backup) copyFile(w *work.Worker, dir *fsys.DirRef, into fsys.WriteDir, name string) error {
	file, err := w.Open(&w.Dest, dir, name)
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(file)
	before, err := file.Info()
	if err != nil {
		return err
	}
	temp := fsys.TempName(0)
	meta := fsys.Meta{Perm: before.Perm, Modified: before.Modified, Flush: b.Fsync}
	err = fsys.WriteFile(into, temp, &meta, func(saved fsys.Writer) error {
		if _, err := w.Copier.Copy(saved, file, before, w.Meter); err != nil {
			return err
		}
		after, err := file.Info()
		if err == nil && !before.SameVersion(after) {
			return fsys.ErrChanged
		}
		return err
	})
	if err != nil {
		return err
	}
	if err = into.Rename(temp, name); err != nil {
		_ = into.Remove(temp) // The first error says more.
	}
	return err
}

// mirrorOf returns the folder's counterpart of a directory, which it makes if need be.
func (b *Backup) mirrorOf(w *work.Worker, dir *fsys.DirRef) (*fsys.DirRef, error) {
	if mirror := b.mirrors[dir]; mirror != nil {
		return mirror, nil
	}
	// Each directory keeps its mode, so that the backup shows others no more than it did.
	original, err := w.Dest.Enter(dir)
	if err != nil {
		return nil, err
	}
	info, err := original.Self()
	if err != nil {
		return nil, err
	}
	var mirror *fsys.DirRef
	if dir.Parent == nil {
		mirror, err = b.makeFolder(w, info.Perm)
	} else {
		mirror, err = b.mirrorOf(w, dir.Parent)
		if err == nil {
			mirror, err = b.mkdir(w, mirror, dir.Name, info.Perm)
		}
	}
	if err != nil {
		return nil, err
	}
	b.mirrors[dir] = mirror
	return mirror, nil
}

func (b *Backup) makeFolder(w *work.Worker, perm fs.FileMode) (*fsys.DirRef, error) {
	dir, err := fsys.MakeDirs(b.Dir, fs.ModePerm, b.Fsync)
	if err != nil {
		return nil, err
	}
	root, date := fsys.RootRef(dir, b.Label), time.Now().Format("2006-01-02_15-04-05")
	for name, n := date, 2; ; name, n = fmt.Sprintf("%s_%03d", date, n), n+1 {
		folder, err := b.mkdir(w, root, name, perm)
		if err == nil {
			b.folder, b.mirrors = folder, map[*fsys.DirRef]*fsys.DirRef{}
		}
		if !errors.Is(err, fs.ErrExist) {
			return folder, err
		}
	}
}

func (b *Backup) mkdir(w *work.Worker, parent *fsys.DirRef, name string, perm fs.FileMode) (*fsys.DirRef, error) {
	dir, err := w.Backup.EnterToWrite(parent)
	if err == nil {
		err = dir.Mkdir(name, perm|ownerAll)
	}
	if err == nil && b.Fsync {
		err = dir.Sync()
	}
	return parent.Child(name), err
}
