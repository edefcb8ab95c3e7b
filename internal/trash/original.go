package trash

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/work"
)

// Original is an entry that is to be saved, or put back. It is no directory.
type Original struct {
	// Cursor is the one of the worker that leads to Dir.
	Cursor *fsys.WriteCursor
	Dir    *fsys.DirRef
	Name   string
	Info   fsys.Info
}

var errSpecial = errors.New("a FIFO, socket or device cannot be copied")

// Link gives the entry a second name, which keeps all that it has. That works only within a volume.
func (o Original) Link(into fsys.WriteDir, name string) error {
	from, err := o.Cursor.EnterToWrite(o.Dir)
	if err != nil {
		return err
	}
	return from.Link(o.Name, into, name)
}

// Copy makes an entry with the same bytes, time and access, or with less access where
// the user may not give the same. With flush, a file is then on the device.
func (o Original) Copy(w *work.Worker, into fsys.WriteDir, name string, flush bool) error {
	switch o.Info.Type {
	case fsys.File:
		return o.copyFile(w, into, name, flush)
	case fsys.Symlink:
		return o.copyLink(into, name)
	}
	return errSpecial
}

// copyWhole goes by a temporary name, so that a kill leaves no torn file under the real one.
func (o Original) copyWhole(w *work.Worker, into fsys.WriteDir, flush bool) error {
	temp := fsys.TempName(o.Dir.Depth)
	if err := o.Copy(w, into, temp, flush); err != nil {
		return err
	}
	err := into.Rename(temp, o.Name)
	if err != nil {
		_ = into.Remove(temp) // The first error says more.
	}
	return err
}

func (o Original) copyLink(into fsys.WriteDir, name string) error {
	target, err := o.Cursor.ReadLink(o.Dir, o.Name)
	if err != nil {
		return err
	}
	err = fsys.WriteLink(into, target, name, func() (fsys.Info, error) { return o.Info, nil })
	if err == nil && o.Info.Owner != (fsys.Owner{}) {
		_ = into.Chown(name, o.Info.Owner) // A link's owner grants nothing.
	}
	return err
}

func (o Original) copyFile(w *work.Worker, into fsys.WriteDir, name string, flush bool) error {
	file, err := w.Open(&o.Cursor.Cursor, o.Dir, o.Name)
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(file)
	before, err := file.Info()
	if err != nil {
		return err
	}
	perm := fsys.ReadACL(file, ".", before.Perm).Narrow(o.Info.Perm)
	meta := fsys.Meta{Perm: perm, Withheld: fsys.GroupOnly(perm), Modified: o.Info.Modified, Flush: flush}
	return fsys.WriteFile(into, name, &meta, func(copied fsys.Writer) error {
		hasOwner, err := giveOwner(into, name, o.Info.Owner, &meta)
		if err != nil {
			return err
		}
		if meta.Withheld != 0 { // Its directory may have passed an ACL on.
			if err := fsys.WriteACL(copied, ""); err != nil {
				return err
			}
		}
		if _, err := w.Copier.Copy(copied, file, before, w.Meter); err != nil {
			return err
		}
		if hasOwner && meta.Perm == before.Perm {
			meta.KeepPerm = fsys.CopySetID(file, copied, meta.Perm)
		}
		return o.checkUnchanged(file, before)
	})
}

// giveOwner gives a new file an owner, and reports whether it has both the user and the group.
// If it cannot have the group, meta no longer grants that anything.
func giveOwner(dir fsys.WriteDir, name string, owner fsys.Owner, meta *fsys.Meta) (bool, error) {
	made, err := dir.Stat(name)
	if err != nil || made.Owner == owner {
		return err == nil, err
	}
	if !fsys.TryChown(dir, name, made.Owner, owner) {
		meta.Perm &^= fsys.GroupOnly(meta.Perm)
	}
	made, err = dir.Stat(name)
	return made.Owner == owner, err
}

func (o Original) checkUnchanged(file fsys.Reader, before fsys.Info) error {
	after, err := file.Info()
	if err != nil {
		return err
	}
	if o.Info.Shared { // Deleting another of its names renews its change time.
		after.Changed = before.Changed
	}
	if !before.SameVersion(after) {
		return fsys.ErrChanged
	}
	return nil
}

// mayChangeLater reports whether someone could still write to the file once it has lost
// its name: through another link, or because they have it open.
func (o Original) mayChangeLater() bool {
	if o.Info.Type != fsys.File {
		return false
	}
	if o.Info.Shared || !o.Info.IsYoung() { // Asking takes a lease. An undo notices a write to an old file.
		return o.Info.Shared
	}
	file, err := o.Cursor.Open(o.Dir, o.Name)
	if err != nil {
		return false // It cannot be copied either.
	}
	defer fsys.CloseQuietly(file)
	return fsys.IsOpenForWriting(file)
}

// keepSafe saves the entry under its name, and leaves it in place. It takes a link where
// nothing can change that, and otherwise a copy. A file that cannot be copied, since it
// is being written or cannot be read, gets a link after all.
func (o Original) keepSafe(w *work.Worker, into fsys.WriteDir, flush bool) error {
	if !o.mayChangeLater() {
		err := o.Link(into, o.Name)
		if err == nil || errors.Is(err, fs.ErrExist) {
			return err
		}
		return o.copyWhole(w, into, flush)
	}
	err := o.copyWhole(w, into, flush)
	if err != nil && w.Err() == nil && o.Link(into, o.Name) == nil {
		return nil
	}
	return err
}
