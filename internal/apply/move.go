package apply

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/work"
)

// A file moves in two steps, so that it keeps to the order of a run: it gets its new name,
// as a second link, with the new entries, and loses the old one with the deletions.

// linkToOldName builds a draft as a link to the file that moves. It reports whether it
// could. If not, the file is copied, and its old name is an ordinary stale entry.
func (a *applier) linkToOldName(w *work.Worker, d *draft) bool {
	from := d.node.Move()
	// A cursor holds one handle at a time, so the old directory is opened through the spare one.
	oldDir, err := w.Aside.EnterToWrite(from.Dir.Ref)
	if err != nil {
		return false
	}
	now, err := oldDir.Stat(from.Node.Name)
	if err != nil || !isSameVersion(d.node.Detail.Dest, now) {
		return false
	}
	newDir, err := a.openToChange(w, d.into)
	if err != nil || oldDir.Link(from.Node.Name, newDir, d.name) != nil {
		return false
	}
	a.outcomes.set(d.node, linked)
	a.outcomes.set(from.Node, linked)
	return true
}

// finishMoves sets the times of the files that have moved, and records them. Until its
// old name had gone, a file's change time was not final.
func (a *applier) finishMoves(w *work.Worker) {
	if !a.plan.HasMoves {
		return
	}
	var moved []plan.Place
	for dir, node := range a.plan.All() {
		if node.Op == plan.Create && a.outcomes.Of(node).Moved {
			moved = append(moved, plan.Place{Dir: dir, Node: node})
		}
	}
	w.Each(len(moved), func(w *work.Worker, i int) {
		dir, node := moved[i].Dir, moved[i].Node
		if err := a.finishMove(w, dir, node); err != nil {
			a.fail(w, "set the time of", dir, node.Name, err)
			a.listMoved(dir, node, node.Detail.Dest, false)
		}
	})
}

func (a *applier) finishMove(w *work.Worker, dir *plan.Dir, node *plan.Node) error {
	detail, from := node.Detail, node.Move()
	got, err := w.Dest.Stat(dir.Ref, node.Name)
	if fsys.IsFault(err) {
		return err
	}
	if err != nil || got.ID != detail.Dest.ID || !got.Modified.Equal(detail.Dest.Modified) {
		return nil // It is foreign by now.
	}
	d := &draft{into: inPlace(dir), node: node, old: got, source: detail.Source, wanted: detail.Wanted, size: detail.Dest.Size}
	hasOldName := !a.outcomes.has(from.Node, done)
	if hasOldName {
		a.reclaim(w, from.Dir, from.Node.Name, &detail.Dest)
		d.wanted.Modified = got.Modified // The next run sets it.
	} else if a.NoTimes {
		d.wanted.Modified = time.Now() // To make, it is a new file.
	}
	if d.wanted.DiffFrom(&got, dir.Volume).Time {
		if got, err = a.setMeta(w, d); err != nil {
			return err
		}
	}
	got.MayBeMapped = detail.Dest.MayBeMapped
	if a.rememberFile(w, d, &got) != nil {
		a.listMoved(dir, node, got, !got.Shared)
	}
	return nil
}

// listMoved tells the trash which version of a file has its new name. Its change time is
// left out unless it is final: one that still has another name gets a new one when that goes.
func (a *applier) listMoved(dir *plan.Dir, node *plan.Node, version fsys.Info, isFinal bool) {
	if !isFinal {
		version.Changed = time.Time{}
	}
	if a.Saver != nil {
		a.Saver.NoteDone(dir, node, &record.Copy{Info: &version})
	}
}

// isMovedAway reports whether deleting an entry only takes a second name from a file that has moved.
// Accepted race: a file that has taken that name since, and has several links too, is not saved.
func (a *applier) isMovedAway(old *oldEntry) bool {
	return a.outcomes.has(old.Node, linked) && old.Info.Type == fsys.File && old.Info.Shared
}
