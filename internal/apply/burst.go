package apply

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// This file makes a run all or nothing. Every copy is built first. The changes then follow
// in one burst, in which nothing is destroyed: what must go is set aside under a temporary
// name, and each step leaves a way back. Only when all have succeeded is the rest removed.
//
// What is set aside has been saved by then, since the run after a kill sweeps it.

// burst holds the changes back, and remembers how to take them back. It is safe for concurrent use.
type burst struct {
	mu sync.Mutex
	// held has the drafts that wait for their names, and the files that wait to be retouched.
	held []*draft
	// waysBack and lastSteps are in the order of the steps that left them.
	waysBack  []func(*work.Worker) error
	lastSteps []func(*work.Worker)
}

func (b *burst) hold(d *draft) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = append(b.held, d)
}

// onFailure notes how to take a step back. A nil burst does nothing.
func (b *burst) onFailure(wayBack func(*work.Worker) error) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waysBack = append(b.waysBack, wayBack)
}

// onSuccess notes what is left to do for a step once it is final.
func (b *burst) onSuccess(lastStep func(*work.Worker)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastSteps = append(b.lastSteps, lastStep)
}

func (a *applier) applyAllOrNothing(ctx context.Context) {
	if a.Log.Failed() {
		return
	}
	b := &burst{}
	a.burst = b
	a.writeAll(ctx)
	isComplete := a.outcomes.Postponed() == 0 && a.beginDeleting(ctx) && a.makeChanges(ctx)
	a.burst = nil
	a.phase(context.WithoutCancel(ctx), func(w *work.Worker) {
		if !isComplete {
			a.takeBack(w, b)
			return
		}
		for _, lastStep := range b.lastSteps {
			lastStep(w)
		}
	})
}

// makeChanges is the burst itself. It reports whether all of it succeeded.
func (a *applier) makeChanges(ctx context.Context) bool {
	for _, ops := range [...]plan.Op{plan.Create, plan.Update | plan.Metadata} {
		drafts := slices.DeleteFunc(slices.Clone(a.burst.held), func(d *draft) bool { return d.node.Op&ops == 0 })
		if len(drafts) > 0 && a.mayDelete(ctx) {
			a.phase(ctx, func(w *work.Worker) { a.placeHeld(w, drafts) })
		}
	}
	if a.mayDelete(ctx) {
		a.swapAll(ctx)
	}
	if a.mayDelete(ctx) {
		a.phase(ctx, a.tryDirModes)
	}
	if a.mayDelete(ctx) && a.plan.Root.Below&plan.Delete != 0 {
		a.phase(ctx, a.deleteStale)
	}
	return a.mayDelete(ctx)
}

func (a *applier) placeHeld(w *work.Worker, drafts []*draft) {
	w.Each(len(drafts), func(w *work.Worker, i int) {
		d := drafts[i]
		switch {
		case a.Log.Failed():
		case d.name != d.node.Name:
			a.renameIntoPlace(w, d)
		case !isAsCompared(w, d.into, d.node):
			a.fail(w, "update", d.into.dir, d.node.Name, fsys.ErrReplaced)
		default:
			if err := a.retouch(w, d); err != nil {
				a.fail(w, opSetMode, d.into.dir, d.node.Name, err)
			}
		}
	})
	flushed := map[*target]bool{}
	for _, d := range drafts {
		if !flushed[d.into] {
			flushed[d.into] = true
			a.flushDir(w, d.into)
		}
	}
}

// tryDirModes gives the directories their owners and modes while a failure can still be
// taken back. They stay open to their owners until the end.
func (a *applier) tryDirModes(w *work.Worker) {
	for _, pending := range a.modes {
		node := pending.node
		if node == nil || (node.Op == plan.Create && !a.outcomes.has(node, done)) {
			continue
		}
		pending.perm |= ownerAll
		if _, err := a.giveMode(w, pending); err != nil && !errors.Is(err, fs.ErrNotExist) {
			a.fail(w, opSetMode, pending.dir, "", err)
		}
	}
}

// takeBack leaves the destination as it was.
func (a *applier) takeBack(w *work.Worker, b *burst) {
	a.discardUnplaced(w, a.swaps)
	a.discardUnplaced(w, slices.DeleteFunc(b.held, func(d *draft) bool { return d.name == d.node.Name }))
	for _, wayBack := range slices.Backward(b.waysBack) {
		if err := wayBack(w); err != nil {
			a.fail(w, "take back a change in", a.plan.Root, "", err)
		}
	}
	a.outcomes.unchanged.Store(0)
	a.newOwners.Store(0)
	a.outcomes.isTakenBack = true
	clear(a.outcomes.states)
	a.modes = nil
	for dir := range a.unlocked {
		a.modes = append(a.modes, pendingMode{dir: dir, perm: dir.OldPerm})
	}
}

// hideAgain takes back the rename of a new entry, and removes it.
func (a *applier) hideAgain(w *work.Worker, d *draft) error {
	if err := a.renameIn(w, d.into, d.node.Name, d.name); err != nil {
		return err
	}
	a.discard(w, d)
	return nil
}

func (a *applier) renameIn(w *work.Worker, t *target, from, to string) error {
	dir, err := a.openToChange(w, t)
	if err != nil {
		return err
	}
	return dir.Rename(from, to)
}

// replaceReversibly renames a draft over an entry, of which it first keeps a second link or a copy.
func (a *applier) replaceReversibly(w *work.Worker, d *draft, old *oldEntry) error {
	t, name := d.into, d.node.Name
	dir, err := a.openToChange(w, t)
	if err != nil {
		return err
	}
	if old.Info.Type == fsys.Missing {
		err := dir.Rename(d.name, name)
		if err == nil {
			a.burst.onFailure(func(w *work.Worker) error { return a.hideAgain(w, d) })
		}
		return err
	}
	aside := fsys.TempName(t.ref.Depth)
	if dir.Link(name, dir, aside) != nil {
		original := trash.Original{Cursor: &w.Aside, Dir: t.ref, Name: name, Info: old.Info}
		if err := original.Copy(w, dir, aside, false); err != nil {
			return err
		}
	}
	if err := dir.Replace(d.name, name); err != nil {
		_ = dir.Remove(aside) // Otherwise the next run will.
		return err
	}
	a.noteAside(t, aside, func(w *work.Worker) error {
		dir, err := a.openToChange(w, t)
		if err != nil {
			return err
		}
		if err := dir.Replace(aside, name); err != nil {
			return err
		}
		a.unsave(w, old)
		return nil
	})
	return nil
}

func (a *applier) setFileAside(w *work.Worker, t *target, old *oldEntry) error {
	if old.Info.Type == fsys.Missing {
		if _, err := w.Dest.Stat(t.ref, old.Name); err != nil {
			return err
		}
		return syscall.EISDIR
	}
	aside := fsys.TempName(t.ref.Depth)
	if err := a.renameIn(w, t, old.Name, aside); err != nil {
		return err
	}
	a.noteAside(t, aside, func(w *work.Worker) error {
		if err := a.renameIn(w, t, aside, old.Name); err != nil {
			return err
		}
		a.unsave(w, old)
		return nil
	})
	return nil
}

// setDirAside is for a stale directory whose entries have all been set aside. Accepted
// race: what is put into it between the look and the rename is swept by a later run.
func (a *applier) setDirAside(w *work.Worker, t *target, node *plan.Node) error {
	entries, err := w.Dest.List(node.Dir.Ref)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fsys.Entry) bool { return !fsys.IsTempName(e.Name) }) {
		return fs.ErrExist
	}
	aside := fsys.TempName(t.ref.Depth)
	if err := a.renameIn(w, t, node.Name, aside); err != nil {
		return err
	}
	a.noteAside(t, aside, func(w *work.Worker) error { return a.renameIn(w, t, aside, node.Name) })
	return nil
}

// noteAside has an entry that was set aside either brought back or removed.
func (a *applier) noteAside(t *target, aside string, bringBack func(*work.Worker) error) {
	a.burst.onFailure(bringBack)
	a.burst.onSuccess(func(w *work.Worker) {
		// If its directory has been set aside too, it goes with that.
		if err := removeAside(w, t.ref, aside); err != nil && !fsys.BadPath(err) && !errors.Is(err, fsys.ErrReplaced) {
			a.fail(w, "delete", t.dir, aside, err)
		}
	})
}

// removeAside removes an entry and, from a directory, what was set aside in it.
func removeAside(w *work.Worker, parent *fsys.DirRef, name string) error {
	info, err := w.Dest.Stat(parent, name)
	if err != nil {
		return err
	}
	if info.Type == fsys.Directory {
		if err := removeAsidesIn(w, parent.Child(name)); err != nil {
			return err
		}
	}
	dir, err := w.Dest.EnterToWrite(parent)
	if err != nil {
		return err
	}
	return unlink(dir, name, info.Type)
}

func removeAsidesIn(w *work.Worker, dir *fsys.DirRef) error {
	entries, err := w.Dest.List(dir)
	for _, entry := range entries {
		if err == nil && fsys.IsTempName(entry.Name) {
			err = removeAside(w, dir, entry.Name)
		}
	}
	return err
}
