package apply

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// retouch puts the metadata of an equal file right in place, where that is safe.
// Otherwise the file is replaced.
func (a *applier) retouch(w *work.Worker, t *target, node *plan.Node) {
	old := node.Old
	if node.Type == fsys.Symlink {
		a.install(w, t, node)
		return
	}
	if !isAsCompared(w, t, node) {
		if a.Exact {
			a.fail(w, "update", t.Dir, node.Name, report.ErrPlanOutdated)
			return
		}
		node.Op, node.TimeOnly = plan.Update, false
		a.install(w, t, node)
		return
	}
	in := installation{into: t, node: node, old: old.Dest, source: old.Source, wish: a.Attributes.Wish(&old.Source, &old.Dest)}
	in.size, in.isAssumed = old.Dest.Size, old.Assumed
	// An ACL that grants nothing now would come to life with the new mode.
	hasStrayACL := a.Attributes.BarsACL(in.wish.Perm) && w.Dest.ACL(t.Ref, node.Name, in.wish.Perm) != ""
	if old.Dest.Shared || old.Dest.Foreign || hasStrayACL {
		a.install(w, t, node)
		return
	}
	got, err := a.setMeta(w, &in)
	if err != nil {
		a.install(w, t, node)
		return
	}
	a.remember(w, &in, &got)
	if hasSameMetadata(&got, &old.Dest) {
		a.unstored.Add(1)
		return
	}
	// If the volume took only the time, nothing else has changed.
	node.TimeOnly = got.Perm == old.Dest.Perm && got.Owner == old.Dest.Owner
	a.done(node)
}

// isAsCompared reports whether neither file has changed since their bytes were
// found equal. If one has, the record would vouch for bytes that nobody compared.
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
func (a *applier) setMeta(w *work.Worker, in *installation) (fsys.Info, error) {
	meta := a.meta(in)
	meta.KeepPerm = meta.Perm == in.old.Perm
	if in.old.Owner.Satisfies(meta.Owner) {
		meta.Owner = fsys.Owner{} // Even a chown that changes nothing clears the setuid bit.
	}
	dir, err := w.Dest.EnterToWrite(in.into.Ref)
	if err == nil {
		err = dir.Retouch(in.node.Name, meta)
	}
	if err != nil {
		return fsys.Info{}, err
	}
	return dir.Stat(in.node.Name)
}
