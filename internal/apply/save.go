package apply

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// This file saves entries before they are destroyed, and puts them back for an undo.

// save is called just before an entry is deleted or overwritten, so it also sees
// what was edited after the plan was made.
func (a *applier) save(w *work.Worker, dir *plan.Dir, node *plan.Node) error {
	isSaved := a.Backup != nil || (a.Trash != nil && node.Dir == nil)
	if !isSaved {
		return nil
	}
	info, err := w.Dest.Stat(dir.Ref, node.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
	case a.Backup != nil:
		err = a.Backup.Save(w, dir.Ref, node.Name, info)
	case dir.IsForeign(w, a.Record, node.Name, &info):
		err = a.Trash.Save(w, dir.Ref, node.Name, info)
	}
	if err == nil || isStop(w, err) {
		return err
	}
	// The cause is not wrapped, so that it is not mistaken for the entry's own.
	cause := report.Cause(err).Error()
	if a.Backup != nil {
		return fmt.Errorf("left as it is, since it could not be backed up: %s", cause)
	}
	return fmt.Errorf("left as it is, since it could not be saved in the trash: %s; %s goes without", cause, a.Log.Terms.Spell(option.NoTrash))
}

func (a *applier) savesInside(dest *fsys.Location) (inside bool) {
	if a.Backup != nil {
		_, inside = identity.Within(a.Backup.Dir, dest)
	} else if a.Trash != nil && a.Trash.Dir != nil {
		_, inside = identity.Within(a.Trash.Dir, dest)
	}
	return inside
}

// claim tells the record and the trash of a copy that is now in place.
func (a *applier) claim(w *work.Worker, in *installation, copied record.Copy) {
	if a.RestoreFrom != nil {
		return // What is put back is as foreign as it was.
	}
	a.Record.Claim(copied, in.into.Checksum(w, in.node.Name))
	if a.Trash == nil || in.node.Op == plan.Metadata {
		return
	}
	entry := trash.Written{Action: trash.Replaced, Target: in.linkText}
	if in.node.Op == plan.Create {
		entry.Action = trash.Created
	}
	if got := copied.Info; got != nil {
		entry.Info = fsys.Info{Size: got.Size, ID: got.ID, Modified: got.Modified, Changed: got.Changed}
	}
	a.Trash.Note(in.into.Ref, in.node.Name, entry)
}

// OpenTrash makes the run's folder before the first change, with each directory that
// an undo would put back or remove something from, as it is now.
func OpenTrash(w *work.Worker, p *plan.Plan, bin *trash.Bin) error {
	if _, err := bin.Mirror(w, p.Root.Ref); err != nil {
		return err
	}
	for dir, node := range p.All() {
		if node.Foreign || (node.Op == plan.Create && !dir.IsNew()) {
			_, _ = bin.Mirror(w, dir.Ref) // Saving an entry in it would meet the same error.
		}
		switch {
		case node.Dir == nil:
		case node.Op == plan.Create:
			bin.Note(dir.Ref, node.Name, trash.Written{Action: trash.Created})
		case node.Op == plan.Metadata, node.Op == plan.Delete && len(node.Dir.Nodes) == 0:
			_, _ = bin.Mirror(w, node.Dir.Ref) // It holds nothing that could be lost.
		}
	}
	return nil
}

// restore builds a file or link from the one in the trash, with all that it has.
func (a *applier) restore(w *work.Worker, dir fsys.WriteDir, in *installation) (err error) {
	original := trash.Original{Cursor: &w.Backup}
	original.Dir, original.Name = in.node.File().Where()
	original.Info, err = w.Backup.Stat(original.Dir, original.Name)
	if err != nil {
		return readError{err}
	}
	in.wish.Owner = original.Info.Owner
	return original.Clone(w, dir, in.name, a.flushesEach(in.into.Dir))
}

// restoreOwner gives a new directory the owner of its counterpart in the trash, if it may.
func (a *applier) restoreOwner(made fsys.WriteDir, dir *plan.Dir) {
	if info, err := a.RestoreFrom.FS.Stat(fsys.Join(a.RestoreFrom.Path, dir.Ref.Path())); err == nil {
		_ = made.Chown(".", info.Owner)
	}
}
