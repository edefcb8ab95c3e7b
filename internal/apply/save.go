package apply

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// This file saves entries before they are deleted or overwritten.

// oldEntry is a file, link or special file that is about to go. Its Info has the type
// Missing if it has gone already.
type oldEntry struct {
	trash.Displaced
	saving trash.Saving
}

// lookAtOld is called just before an entry goes, so it also sees what was edited after
// the plan was made.
func (a *applier) lookAtOld(w *work.Worker, t *target, node *plan.Node) (*oldEntry, error) {
	old := &oldEntry{}
	old.Dir, old.Name, old.Parent, old.Node = t.ref, node.Name, t.dir, node
	info, err := w.Dest.Stat(t.ref, node.Name)
	mustKnow := a.Backup != nil || a.KeepsForeign || a.burst != nil
	switch {
	case err == nil && info.Type != fsys.Directory: // The removal of a directory will fail by itself.
		old.Info = info
	case err != nil && mustKnow && !errors.Is(err, fs.ErrNotExist):
		return nil, a.cannotSave(w, err)
	}
	return old, nil
}

// save saves an entry, if the run saves such entries. After an error it must stay.
func (a *applier) save(w *work.Worker, old *oldEntry) (err error) {
	if old.Info.Type == fsys.Missing {
		return nil
	}
	old.Cursor = &w.Dest
	if a.Saver != nil || a.burst != nil {
		old.IsOwn = old.Info.Type != fsys.Other && !old.Parent.IsForeign(w, a.Record, old.Name, &old.Info)
	}
	switch {
	case a.Backup != nil:
		old.saving = trash.Copied
		err = a.Backup.Save(w, old.Original)
	case a.Saver != nil:
		a.beforeChange()
		old.saving, err = a.Saver.Save(w, &old.Displaced)
	case a.KeepsForeign && old.Info.Type != fsys.Other && old.Parent.IsForeign(w, a.Record, old.Name, &old.Info):
		err = errNoFolder
	}
	return a.cannotSave(w, err)
}

var errNoFolder = errors.New("it has appeared or changed since the plan was made")

func (a *applier) cannotSave(w *work.Worker, err error) error {
	if err == nil || isStop(w, err) {
		return err
	}
	// The cause is not wrapped, so that it is not mistaken for the entry's own.
	cause := report.Cause(err).Error()
	switch {
	case a.Backup != nil:
		return fmt.Errorf("left as it is, since it could not be backed up: %s", cause)
	case a.KeepsForeign:
		return fmt.Errorf("left as it is, since it could not be saved in the trash: %s; %s goes without", cause, a.Terms.Spell(option.NoTrash))
	}
	return err
}

// unsave is for an entry that has stayed after all. A link to it in the trash would change along with it.
func (a *applier) unsave(w *work.Worker, old *oldEntry) {
	switch {
	case old.saving != trash.Copied:
	case a.Backup != nil:
		a.Backup.Unsave(w, old.Dir, old.Name)
	default:
		a.Saver.Unsave(w, old.Dir, old.Name)
	}
	if old.IsOwn {
		a.reclaim(w, old.Parent, old.Name, &old.Info)
	}
}

// noteGone tells the trash and the record that an entry has left the destination.
func (a *applier) noteGone(w *work.Worker, old *oldEntry) {
	note := func(*work.Worker) {
		if a.Saver != nil && old.saving != trash.NotSaved {
			a.Saver.NoteSaved(&old.Displaced)
		}
		// Without a change time, the entry's successor may look the same to the record.
		if old.Info.Type == fsys.File && old.Parent.Volume.HasChangeTime(&old.Info) {
			a.Record.Forget(old.Parent.Copy(old.Name, &old.Info))
		}
	}
	if a.burst == nil {
		note(w)
	} else {
		a.burst.onSuccess(note)
	}
}

// beforeChange lets the trash's list show how long the run has lived.
func (a *applier) beforeChange() {
	if a.Saver != nil {
		a.Saver.BeforeChange()
	}
}

func (a *applier) savesInside(dest *fsys.Location) (isInside bool) {
	if a.Backup != nil {
		_, isInside = identity.Within(a.Backup.Dir, dest)
	} else if a.Saver != nil {
		_, isInside = identity.Within(a.Trash.At, dest)
	}
	return isInside
}
