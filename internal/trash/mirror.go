package trash

import (
	"errors"
	"io/fs"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/work"
)

// mirror is a folder that has the destination's directories, as far as something in
// them is saved. It is safe for concurrent use.
type mirror struct {
	// makeTop makes the counterpart of the destination's root, when it is first needed.
	makeTop func(w *work.Worker) (*fsys.DirRef, error)
	// flush asks for each new directory's name to be on the device.
	flush bool
	// isPrivate leaves the top open to its owner alone.
	isPrivate bool

	mu   sync.Mutex
	dirs map[*fsys.DirRef]*fsys.DirRef
}

// enter opens the counterpart of a directory of the destination, and makes it if need be.
func (m *mirror) enter(w *work.Worker, dir *fsys.DirRef) (fsys.WriteDir, error) {
	m.mu.Lock()
	ref, err := m.refOf(w, dir)
	m.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return w.Aside.EnterToWrite(ref)
}

// refOf is called with the lock held.
func (m *mirror) refOf(w *work.Worker, dir *fsys.DirRef) (*fsys.DirRef, error) {
	if known := m.dirs[dir]; known != nil {
		return known, nil
	}
	ref, err := m.make(w, dir)
	if err != nil {
		return nil, err
	}
	if dir.Parent != nil || !m.isPrivate {
		if err := copyAccess(w, dir, ref); err != nil {
			return nil, err
		}
	}
	if m.dirs == nil {
		m.dirs = map[*fsys.DirRef]*fsys.DirRef{}
	}
	m.dirs[dir] = ref
	return ref, nil
}

// copyAccess opens a directory of the mirror to those who can open its original.
func copyAccess(w *work.Worker, from, to *fsys.DirRef) error {
	original, err := w.Dest.Enter(from)
	if err != nil {
		return err
	}
	access, err := fsys.AccessOf(original)
	if err != nil {
		return err
	}
	made, err := w.Aside.EnterToWrite(to)
	if err != nil {
		return err
	}
	access.Perm |= ownerAll
	_ = access.GiveTo(made) // It then stays private, and what is saved matters more.
	return nil
}

func (m *mirror) make(w *work.Worker, dir *fsys.DirRef) (*fsys.DirRef, error) {
	if dir.Parent == nil {
		return m.makeTop(w)
	}
	parent, err := m.refOf(w, dir.Parent)
	if err != nil {
		return nil, err
	}
	err = m.mkdir(w, parent, dir.Name)
	if errors.Is(err, fs.ErrExist) { // An earlier pass of the run has made it.
		err = nil
	}
	return parent.Child(dir.Name), err
}

// mkdir makes a directory that only its owner can open.
func (m *mirror) mkdir(w *work.Worker, parent *fsys.DirRef, name string) error {
	dir, err := w.Aside.EnterToWrite(parent)
	if err != nil {
		return err
	}
	if err := dir.Mkdir(name, ownerAll); err != nil || !m.flush {
		return err
	}
	return dir.Sync()
}

// remove takes back the saving of an entry that has stayed in the destination after all.
func (m *mirror) remove(w *work.Worker, dir *fsys.DirRef, name string) {
	if into, err := m.enter(w, dir); err == nil {
		_ = into.Remove(name) // A second copy does no harm.
	}
}
