package apply

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// retouch puts the metadata of an equal file right in place, where that is safe.
// Otherwise the file is replaced.
func (a *applier) retouch(w *work.Worker, t *target, node *plan.Node) {
	old := node.Old
	stillEqual := isAsCompared(w, t, node)
	var after fsys.Info
	inPlace := stillEqual && !old.Dest.Shared && !old.Dest.Foreign
	if inPlace {
		var err error
		after, err = a.setMeta(w, t, node)
		inPlace = err == nil
	}
	switch {
	case node.Op == plan.Refresh: // It only saves time, so failing is no matter.
	case !stillEqual:
		node.Op, node.TimeOnly = plan.Update, false
		a.install(w, t, node)
	case !inPlace:
		a.install(w, t, node)
	case after.Perm == old.Dest.Perm && after.Modified.Equal(old.Dest.Modified):
		a.unstored.Add(1)
	default:
		a.done(node)
	}
}

// isAsCompared reports whether neither file has changed since their bytes were
// found equal. If one has, a new time would vouch for bytes that nobody compared.
func isAsCompared(w *work.Worker, t *target, node *plan.Node) bool {
	same := func(was, now fsys.Info) bool {
		if was.Shared { // Replacing another of its names renews its ctime.
			was.Changed, now.Changed = time.Time{}, time.Time{}
		}
		return was.ID == now.ID && was.SameVersion(now)
	}
	source, sourceErr := node.File.Stat(w)
	dest, destErr := w.Dest.Stat(t.Ref, node.Name)
	return sourceErr == nil && destErr == nil && same(node.Old.Source, source) && same(node.Old.Dest, dest)
}

// setMeta returns the file as the volume then has it.
func (a *applier) setMeta(w *work.Worker, t *target, node *plan.Node) (fsys.Info, error) {
	meta := a.meta(node.Old.Source)
	meta.KeepPerm = meta.Perm == node.Old.Dest.Perm
	dir, err := enter(&w.Dest, t.Ref)
	if err == nil {
		err = dir.Retouch(node.Name, meta)
	}
	if err != nil {
		return fsys.Info{}, err
	}
	return dir.Stat(node.Name)
}
