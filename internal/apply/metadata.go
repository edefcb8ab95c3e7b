package apply

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file puts the mode, owner or time of a file right, whose bytes already are.

// updateMetadata works in place where that is safe, and otherwise replaces the file.
func (a *applier) updateMetadata(w *work.Worker, t *target, node *plan.Node) {
	detail := node.Detail
	if !isAsCompared(w, t, node) {
		if a.Exact {
			a.fail(w, "update", t.dir, node.Name, report.ErrPlanOutdated)
			return
		}
		a.outcomes.set(node, rewritten)
		a.writeEntry(w, t, node)
		return
	}
	d := &draft{
		into: t, node: node, name: node.Name, old: detail.Dest, source: detail.Source,
		wanted: detail.Wanted, size: detail.Dest.Size, isAssumed: detail.Assumed,
	}
	switch {
	case !a.mayRetouch(w, d):
		a.writeEntry(w, t, node)
	case a.burst != nil:
		a.burst.hold(d)
	case a.retouch(w, d) != nil:
		a.writeEntry(w, t, node)
	}
}

// isAsCompared reports whether neither file has changed since their bytes were
// found equal. If one has, the record would vouch for bytes that nobody compared.
func isAsCompared(w *work.Worker, t *target, node *plan.Node) bool {
	dest, err := w.Dest.Stat(t.ref, node.Name)
	if err != nil || !isSameVersion(node.Detail.Dest, dest) {
		return false
	}
	if node.Builder() != nil {
		return true
	}
	source, err := node.File().Stat(w)
	return err == nil && isSameVersion(node.Detail.Source, source)
}

func isSameVersion(was, now fsys.Info) bool {
	if was.Shared { // Replacing another of its names renews its ctime.
		was.Changed, now.Changed = time.Time{}, time.Time{}
	}
	return was.ID == now.ID && was.SameVersion(now)
}

// mayRetouch reports whether a change in place would be allowed, and would reach nothing else.
func (a *applier) mayRetouch(w *work.Worker, d *draft) bool {
	if d.old.Shared || d.old.OtherOwner {
		return false
	}
	// An ACL that grants nothing now would come to life with the new mode.
	return !a.Attributes.BarsACL(d.wanted.Perm) || w.Dest.ACL(d.into.ref, d.node.Name, d.wanted.Perm) == d.wanted.ACL
}

func (a *applier) retouch(w *work.Worker, d *draft) error {
	t, node := d.into, d.node
	got, err := a.setMeta(w, d)
	if err != nil {
		_ = a.restoreMeta(w, d) // Some of it may have been set, and the file may now be saved.
		return err
	}
	a.burst.onFailure(func(w *work.Worker) error { return a.restoreMeta(w, d) })
	got.MayBeMapped = d.old.MayBeMapped
	written := a.rememberFile(w, d, &got)
	if hasSameMetadata(&got, &d.old) {
		a.outcomes.unchanged.Add(1)
		return nil
	}
	if !got.Changed.Equal(d.old.Changed) {
		a.Record.Forget(t.dir.Copy(node.Name, &d.old))
	}
	if got.Perm == d.old.Perm && got.Owner == d.old.Owner {
		a.outcomes.set(node, timeOnly)
	}
	a.markDone(t.dir, node, written)
	return nil
}

// setMeta gives a file the wanted metadata, and describes it afterwards.
func (a *applier) setMeta(w *work.Worker, d *draft) (fsys.Info, error) {
	meta := a.metaFor(d)
	meta.KeepPerm = meta.Perm == d.old.Perm
	if d.old.Owner.Satisfies(meta.Owner) {
		meta.Owner = fsys.Owner{} // Even a chown that changes nothing clears the setuid bit.
	}
	a.beforeChange()
	dir, err := w.Dest.EnterToWrite(d.into.ref)
	if err != nil {
		return fsys.Info{}, err
	}
	if err := dir.Retouch(d.node.Name, meta); err != nil {
		return fsys.Info{}, err
	}
	return dir.Stat(d.node.Name)
}

// restoreMeta takes a retouch back.
func (a *applier) restoreMeta(w *work.Worker, d *draft) error {
	back := *d
	back.wanted = plan.WantedMeta{Perm: d.old.Perm, Modified: d.old.Modified, Owner: d.old.Owner}
	back.old.Perm = d.wanted.Perm
	if d.wanted.Owner != (fsys.Owner{}) {
		back.old.Owner = d.wanted.Owner
	}
	_, err := a.setMeta(w, &back)
	if !d.isAssumed {
		a.reclaim(w, d.into.dir, d.node.Name, &d.old)
	}
	return err
}
