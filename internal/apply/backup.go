package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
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

	mu     sync.Mutex
	folder *fsys.DirRef
	places map[*fsys.DirRef]*fsys.DirRef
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
		_, inside = b.Dir.Within(dest)
	}
	return inside
}

// save copies an entry of the destination into the folder, and leaves it in
// place: a file that is overwritten must never be missing from its name.
func (b *Backup) save(w *work.Worker, place *fsys.DirRef, name string) error {
	if b == nil {
		return nil
	}
	info, err := w.Dest.Stat(place, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = b.saveEntry(w, place, name, info)
	}
	if err != nil && !errors.Is(err, w.Err()) {
		return backupError{err}
	}
	return err
}

func (b *Backup) saveEntry(w *work.Worker, place *fsys.DirRef, name string, info fsys.Info) error {
	b.mu.Lock()
	mirror, err := b.mirrorOf(w, place)
	b.mu.Unlock()
	if err != nil {
		return err
	}
	from, err := enter(&w.Dest, place)
	if err != nil {
		return err
	}
	into, err := enter(&w.Backup, mirror)
	if err != nil {
		return err
	}
	switch {
	case info.Type == fsys.Directory:
		if err = into.Mkdir(name, info.Perm|ownerAll); errors.Is(err, fs.ErrExist) {
			return nil
		}
	case !info.Shared && from.Link(name, into) == nil: // With other links, it could still change.
	case info.Type == fsys.File:
		err = b.copyFile(w, from, into, name, info)
	case info.Type == fsys.Symlink:
		var text string
		if text, err = from.ReadLink(name); err == nil {
			err = into.Symlink(text, name)
		}
	default:
		err = errors.New("a FIFO, socket or device cannot be copied")
	}
	if err == nil && b.Fsync {
		err = into.Sync()
	}
	return err
}

func (b *Backup) copyFile(w *work.Worker, from, into fsys.WriteDir, name string, info fsys.Info) error {
	file, err := from.Open(name)
	if err != nil {
		return err
	}
	defer closeQuietly(file)
	meta := fsys.Meta{Perm: info.Perm, Modified: info.Modified, Flush: b.Fsync}
	return writeFile(into, name, meta, func(saved fsys.Writer) error {
		before, err := file.Info()
		if err == nil {
			_, err = w.Copier.Copy(saved, file, before, w.Meter)
		}
		if err != nil {
			return err
		}
		after, err := file.Info()
		if err == nil && !before.SameVersion(after) {
			return fsys.ErrChanged
		}
		return err
	})
}

// mirrorOf returns the folder's counterpart of a directory, which it makes if need be.
func (b *Backup) mirrorOf(w *work.Worker, place *fsys.DirRef) (*fsys.DirRef, error) {
	if mirror := b.places[place]; mirror != nil {
		return mirror, nil
	}
	// Each directory keeps its mode, so that the backup shows others no more than it did.
	original, err := w.Dest.Enter(place)
	if err != nil {
		return nil, err
	}
	info, err := original.Self()
	if err != nil {
		return nil, err
	}
	var mirror *fsys.DirRef
	if place.Parent == nil {
		mirror, err = b.makeFolder(w, info.Perm)
	} else if mirror, err = b.mirrorOf(w, place.Parent); err == nil {
		mirror, err = b.mkdir(w, mirror, place.Name, info.Perm)
	}
	if err != nil {
		return nil, err
	}
	b.places[place] = mirror
	return mirror, nil
}

func (b *Backup) makeFolder(w *work.Worker, perm fs.FileMode) (*fsys.DirRef, error) {
	dir, err := MakeRoot(b.Dir, b.Fsync)
	if err != nil {
		return nil, err
	}
	root, date := fsys.RootRef(dir, b.Label), time.Now().Format("2006-01-02_15-04-05")
	for name, n := date, 2; ; name, n = fmt.Sprintf("%s_%03d", date, n), n+1 {
		folder, err := b.mkdir(w, root, name, perm)
		if err == nil {
			b.folder, b.places = folder, map[*fsys.DirRef]*fsys.DirRef{}
		}
		if !errors.Is(err, fs.ErrExist) {
			return folder, err
		}
	}
}

func (b *Backup) mkdir(w *work.Worker, parent *fsys.DirRef, name string, perm fs.FileMode) (*fsys.DirRef, error) {
	dir, err := enter(&w.Backup, parent)
	if err == nil {
		err = dir.Mkdir(name, perm|ownerAll)
	}
	if err == nil && b.Fsync {
		err = dir.Sync()
	}
	return parent.Child(name), err
}
