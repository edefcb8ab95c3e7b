// Package apply carries a plan out. It is the only code that writes in a
// destination, and it touches nothing but what the plan names and its own
// temporary files.
package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

type Options struct {
	Jobs               int
	DeleteFirst, Fsync bool
	Attributes         plan.Attributes
	// Exact fails an entry where it would otherwise overwrite what the plan did not list.
	Exact bool
	// Backup, unless nil, saves what is deleted or overwritten.
	Backup *trash.Saver
	// Trash, unless nil, saves what is foreign among that.
	Trash *trash.Bin
	// RestoreFrom, unless nil, is the folder of the trash that is the plan's source.
	RestoreFrom *fsys.Location
	// BeforeDeleting may stop the deletions, by a failure in the log.
	BeforeDeleting func()
	// UnlessNeeded, unless nil, is given each deletion, and drops one whose entry another task now needs.
	UnlessNeeded func(path string, entryType fsys.Type, remove func())
	// PostponeUnsteady leaves a file that keeps changing to a later run, instead of failing it.
	PostponeUnsteady bool

	// Remembers says that a later run will see the Record.
	Remembers bool
	Record    *record.Session
	Progress  *plan.Progress
	Log       *report.Log
}

type applier struct {
	Options
	// mayStage says that a new directory may be built under a temporary name and
	// renamed once, which spares each file in it a rename of its own.
	mayStage bool
	batch    batch

	mu     sync.Mutex
	swaps  []installation
	opened map[*plan.Dir]bool
	modes  []pendingMode
	// hidesTorn says that some staged directory holds part of a file, so none may get its name.
	hidesTorn atomic.Bool
	unstored  atomic.Int64
	postponed atomic.Int64
	newOwners atomic.Int64
}

// Run applies a plan to a destination that exists, and marks what was done.
func Run(ctx context.Context, p *plan.Plan, options Options) {
	a := &applier{Options: options, opened: map[*plan.Dir]bool{}}
	// A backup in the destination could take a staged directory's name.
	dest := p.Root.Ref.At
	a.mayStage = dest.FS.Caps().CheapRename && !a.savesInside(dest)
	a.Log.BeginWriting()

	copies, _ := p.Count(writes)
	a.Record.ExpectCopies(copies)
	defer a.openBatch(p)()
	// Each phase opens its directories anew, so none acts on one that has since been moved.
	phase := func(ctx context.Context, do func(*work.Worker)) {
		work.Run(ctx, a.Jobs, func(w *work.Worker) {
			do(w)
			a.flushVolume(w)
		})
	}
	deleteStale := func(w *work.Worker) { a.prune(w, p.Root, plan.Delete) }
	deletes := p.Root.Below&plan.Delete != 0

	work.Run(ctx, a.Jobs, func(w *work.Worker) { a.prune(w, p.Root, plan.Sweep) })
	if deletes && a.DeleteFirst && a.beginDeleting(ctx) {
		phase(ctx, deleteStale)
	}
	phase(ctx, func(w *work.Worker) {
		a.updateDir(w, &p.Top)
		a.revealBatch(w, a.batch.waiting)
	})
	deletesLast := deletes && !a.DeleteFirst
	if (deletesLast || len(a.swaps) > 0) && a.beginDeleting(ctx) {
		phase(ctx, a.swapAll)
		if deletesLast && a.mayDelete(ctx) {
			phase(ctx, deleteStale)
		}
	}
	phase(context.WithoutCancel(ctx), func(w *work.Worker) {
		a.discardUnfinished(w, a.swaps)
		a.applyDirModes(w)
	})
	p.Unchanged += int(a.unstored.Load())
	p.Postponed += int(a.postponed.Load())
	a.warnOfOwners(p.Root.Ref.Label(""))
}

func (a *applier) beginDeleting(ctx context.Context) (mayGoOn bool) {
	if a.mayDelete(ctx) {
		a.BeforeDeleting()
	}
	return a.mayDelete(ctx)
}

func (a *applier) mayDelete(ctx context.Context) bool { return ctx.Err() == nil && !a.Log.Failed() }

func (a *applier) warnOfOwners(dest string) {
	if n := int(a.newOwners.Load()); n > 0 {
		a.Log.Warn(report.Owner, dest, fmt.Sprintf("replacing %s in %s changed the owner or group; %s chooses them",
			report.Count(n, "file", "files"), report.Quote(dest), a.Log.Terms.Spell(option.Chown)))
	}
}

func (a *applier) done(node *plan.Node) {
	node.Done = true
	if node.Op&plan.Visible != 0 {
		a.Progress.Entries.Add(1)
	}
}

// fail reports a failure, unless it only comes of being stopped.
func (a *applier) fail(w *work.Worker, op string, dir *plan.Dir, name string, err error) {
	if isStop(w, err) {
		return
	}
	err = report.Cause(err)
	isOutdated := errors.Is(err, fsys.ErrReplaced) || errors.Is(err, errGrown)
	if isOutdated && a.Exact {
		err = fmt.Errorf("%w: %w", report.ErrPlanOutdated, err)
	}
	if disk.Full(err) && !a.DeleteFirst {
		err = fmt.Errorf("%w; free some space, or make room with %s", err, a.Log.Terms.Spell(option.DeleteFirst))
	}
	if disk.Full(err) && a.Trash != nil && a.Trash.Dir != nil && a.Trash.Dir.Volume.Mount == dir.Volume.Mount {
		err = fmt.Errorf("%w; the trash may be on this volume too, and %s saves nothing in it", err, a.Log.Terms.Spell(option.NoTrash))
	}
	a.Log.Fail(op, dir.Ref.Label(name), err)
}

func isStop(w *work.Worker, err error) bool { return w.Err() != nil && errors.Is(err, w.Err()) }
