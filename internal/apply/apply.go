// Package apply carries a plan out. It is the only code that writes in a
// destination, and it touches nothing but what the plan names and its own
// temporary files. It leaves the plan as it is, and returns what became of each node.
package apply

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/spec"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// Options says how a plan is applied.
type Options struct {
	// Spec gives DeleteFirst, AllOrNothing and Fsync.
	*spec.Spec
	Attributes plan.Attributes
	// Workers bounds the parallel work. Zero suits the machine.
	Workers int
	// Exact fails an entry where it would otherwise overwrite what the plan did not list.
	Exact bool
	// PostponeUnsteady leaves a file that keeps changing to a later run, instead of failing it.
	PostponeUnsteady bool

	// Backup, unless nil, saves all that is deleted or overwritten.
	Backup *trash.Backup
	// KeepsForeign says that no foreign entry may go unless the Saver has saved it.
	KeepsForeign bool
	// Saver, unless nil, saves what goes in the trash, and lists every change.
	Saver *trash.Saver
	// Trash, unless nil, gives up its own copies when they fill the destination's volume.
	Trash *trash.Trash

	// Each of these may be nil.

	// BeforeDeleting may stop the deletions, by a failure in the log.
	BeforeDeleting func()
	// UnlessNeeded is given each deletion, and drops one whose entry another task now needs.
	UnlessNeeded func(path string, entryType fsys.Type, remove func())
	// OnBuilt is told of each entry that has a Builder, once that has its name and its
	// metadata. The record is not.
	OnBuilt func(w *work.Worker, node *plan.Node, built record.Copy)

	Record   *record.Session
	Progress *plan.Progress
	Log      *report.Log
}

// applier is one application of a plan.
type applier struct {
	Options
	plan     *plan.Plan
	outcomes *Outcomes
	// mayStage says that a new directory may be built under a temporary name and
	// renamed once, which spares each file in it a rename of its own.
	mayStage bool
	batch    batch
	// burst is nil unless the changes are made all or nothing.
	burst *burst
	// hasWritten says that the phases which create and update are over.
	hasWritten bool

	mu sync.Mutex
	// swaps has what is built, and waits for the entry in its way to be deleted.
	swaps []*draft
	// unlocked has the read-only directories that have been made writable for now.
	unlocked map[*plan.Dir]bool
	// modes has the directories whose mode is still to be set.
	modes []pendingMode

	// hidesTorn says that some staged directory holds part of a file, so none may get its name.
	hidesTorn atomic.Bool
	// newOwners counts the files whose owner changed by being replaced.
	newOwners atomic.Int64
}

// Run applies a sealed plan to a destination that exists. Failures go to the log.
func Run(ctx context.Context, p *plan.Plan, options Options) *Outcomes {
	a := &applier{Options: options, plan: p, outcomes: newOutcomes(p), unlocked: map[*plan.Dir]bool{}}
	if p.Top.Op == 0 && p.Root.Below == 0 {
		return a.outcomes
	}
	dest := p.Root.Ref.At
	// A backup or a trash in the destination could take a staged directory's name.
	a.mayStage = dest.FS.Caps().CheapRename && !a.savesInside(dest)
	a.Log.BeginWriting()
	copies, _ := p.Count(writes)
	a.Record.ExpectCopies(copies)
	closeBatch := a.openBatch()
	defer closeBatch()

	if p.Root.Below&plan.Sweep != 0 {
		a.phase(ctx, func(w *work.Worker) { a.removeBelow(w, p.Root, plan.Sweep) })
	}
	if a.AllOrNothing {
		a.applyAllOrNothing(ctx)
	} else {
		a.applyInOrder(ctx)
	}
	a.phase(context.WithoutCancel(ctx), func(w *work.Worker) {
		a.finishMoves(w)
		a.setFinalDirModes(w)
	})
	a.warnOfOwners()
	return a.outcomes
}

// applyInOrder creates, then updates, then deletes, so that a page never names a file
// that has not arrived, or has gone.
func (a *applier) applyInOrder(ctx context.Context) {
	deletes := a.plan.Root.Below&plan.Delete != 0
	if deletes && a.DeleteFirst && a.beginDeleting(ctx) {
		a.phase(ctx, a.deleteStale)
	}
	a.writeAll(ctx)
	// The old name of a file that moves can go only now.
	deletesLast := deletes && (!a.DeleteFirst || a.plan.HasMoves)
	if (deletesLast || len(a.swaps) > 0) && a.beginDeleting(ctx) {
		a.swapAll(ctx)
		if deletesLast && a.mayDelete(ctx) {
			a.phase(ctx, a.deleteStale)
		}
	}
	if len(a.swaps) > 0 {
		a.phase(context.WithoutCancel(ctx), func(w *work.Worker) { a.discardUnplaced(w, a.swaps) })
	}
}

// writeAll has a phase for the new entries, and one for those that exist.
func (a *applier) writeAll(ctx context.Context) {
	for _, ops := range [...]plan.Op{plan.Create, plan.Update | plan.Metadata} {
		if !a.plan.Top.Involves(ops) {
			continue
		}
		a.phase(ctx, func(w *work.Worker) {
			a.writeInExisting(w, &a.plan.Top, ops)
			a.placeBatch(w, a.batch.takeRest())
		})
	}
	a.hasWritten = true
}

// swapAll puts in place the entries that had to wait for one of another type to go.
func (a *applier) swapAll(ctx context.Context) {
	if len(a.swaps) > 0 {
		a.phase(ctx, func(w *work.Worker) {
			w.Each(len(a.swaps), func(w *work.Worker, i int) { a.swap(w, a.swaps[i]) })
		})
	}
}

func (a *applier) deleteStale(w *work.Worker) { a.removeBelow(w, a.plan.Root, plan.Delete) }

// phase does one step for the whole tree. Each opens its directories anew, so none
// acts on one that has since been moved.
func (a *applier) phase(ctx context.Context, do func(*work.Worker)) {
	work.Run(ctx, a.Workers, func(w *work.Worker) {
		do(w)
		a.flushVolume(w)
	})
}

// beginDeleting reports whether the deletions may go ahead.
func (a *applier) beginDeleting(ctx context.Context) bool {
	if a.mayDelete(ctx) && a.BeforeDeleting != nil {
		a.BeforeDeleting()
	}
	return a.mayDelete(ctx)
}

func (a *applier) mayDelete(ctx context.Context) bool { return ctx.Err() == nil && !a.Log.Failed() }

func (a *applier) warnOfOwners() {
	n := int(a.newOwners.Load())
	if n == 0 {
		return
	}
	dest := a.plan.Root.Ref.Label("")
	a.Log.Warn(report.Owner, dest, fmt.Sprintf("replacing %s in %s changed the owner or group; %s chooses them",
		report.Count(n, "file", "files"), report.Quote(dest), a.Terms.Spell(option.Chown)))
}

// fail reports a failure at a name of a directory, unless it only comes of being stopped.
func (a *applier) fail(w *work.Worker, op string, dir *plan.Dir, name string, err error) {
	if !isStop(w, err) {
		a.Log.Fail(op, dir.Ref.Label(name), a.withAdvice(report.Cause(err), op))
	}
}

// The operations that have advice of their own.
const (
	opWrite   = "write"
	opSetMode = "set the mode or owner of"
)

// withAdvice adds the way out to an error, where one is known.
func (a *applier) withAdvice(err error, op string) error {
	isOutdated := errors.Is(err, fsys.ErrReplaced) || errors.Is(err, errGrown)
	switch {
	case isOutdated && a.Exact:
		return fmt.Errorf("%w: %w", report.ErrPlanOutdated, err)
	case disk.Full(err):
		return a.withAdviceOnRoom(err)
	case op == opWrite && errors.Is(err, syscall.EBUSY):
		return fmt.Errorf("%w; if it is a mount point, mount its directory instead, or exclude and preserve it", err)
	case op == opSetMode && errors.Is(err, fs.ErrPermission) && !a.NoPerms && a.Chown == "" && len(a.From) > 0:
		return fmt.Errorf("%w; if it is someone else's, %s leaves its mode as it is", err, a.Terms.Spell(option.NoPerms))
	}
	return err
}

func (a *applier) withAdviceOnRoom(err error) error {
	advice := "free some space"
	isSync := len(a.From) > 0
	if isSync && !a.DeleteFirst && !a.AllOrNothing && a.Pack == "" {
		advice += ", or make room with " + a.Terms.Spell(option.DeleteFirst)
	}
	if a.Saver != nil && a.Trash.SharesVolume(a.plan.Root) {
		advice += "; the trash is on this volume too, and " + a.Terms.Spell(option.NoTrash) + " saves nothing in it"
	}
	return fmt.Errorf("%w; %s", err, advice)
}

func isStop(w *work.Worker, err error) bool { return w.Err() != nil && errors.Is(err, w.Err()) }
