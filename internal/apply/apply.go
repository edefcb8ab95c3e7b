// Package apply carries a plan out. It is the only code that writes, and it
// touches nothing but what the plan names and its own temporary files.
package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// Options says how to carry a plan out.
type Options struct {
	Jobs                        int
	DeleteFirst, Fsync, NoTimes bool
	// Backup, unless nil, saves what is deleted or overwritten.
	Backup *Backup
	// BeforeDeleting may stop the deletions, by a failure in the log.
	BeforeDeleting func()
	// Watch is set for a pass that others accompany and follow.
	Watch    *Watch
	Progress *Progress
	Log      *report.Log
}

// Watch adapts a run to sources that are being edited.
type Watch struct {
	// Spare names the stale paths that are left to the next pass.
	Spare func(path string) bool
	// StillChanging is set if a file was skipped because it kept changing.
	StillChanging atomic.Bool
}

// Progress counts the work that is done.
type Progress struct{ Entries, Bytes atomic.Int64 }

type applier struct {
	Options
	// stage says that a new directory is built under a temporary name and renamed
	// once, which spares each file in it a rename of its own.
	stage bool

	mu     sync.Mutex
	swaps  []swap
	opened map[*plan.Dir]bool
	modes  []pendingMode
	// hidesTorn says that some staged directory holds part of a file, so none may get its name.
	hidesTorn atomic.Bool
	// unstored counts the changes of metadata that the volume ignored.
	unstored atomic.Int64
}

// Run applies a plan to a destination that exists, and marks what was done.
func Run(ctx context.Context, p *plan.Plan, options Options) {
	a := &applier{Options: options, opened: map[*plan.Dir]bool{}}
	// A watcher's other passes, or a backup in the destination, could take a staged directory's name.
	dest := p.Root.Ref.At
	a.stage = dest.FS.Caps().CheapRename && a.Watch == nil && !a.Backup.liesIn(dest)
	a.Log.BeginWriting()

	// Each phase opens its directories anew, so none acts on one that has since been moved.
	phase := func(ctx context.Context, do func(*work.Worker)) { work.Run(ctx, a.Jobs, do) }
	deleteStale := func(w *work.Worker) { a.prune(w, p.Root, plan.Delete) }

	phase(ctx, func(w *work.Worker) { a.prune(w, p.Root, plan.Sweep) })
	if a.DeleteFirst && p.Root.Below&plan.Delete != 0 && a.mayDelete(ctx) {
		phase(ctx, deleteStale)
	}
	phase(ctx, func(w *work.Worker) { a.fill(w, p.Root, false) })
	deleteLast := !a.DeleteFirst && p.Root.Below&plan.Delete != 0
	if (deleteLast || len(a.swaps) > 0) && a.mayDelete(ctx) {
		phase(ctx, a.swapAll)
		if deleteLast && !a.Log.Failed() {
			phase(ctx, deleteStale)
		}
	}
	phase(context.WithoutCancel(ctx), func(w *work.Worker) {
		a.discardSwaps(w)
		a.applyDirModes(w)
	})
	p.Unchanged += int(a.unstored.Load())
}

func (a *applier) mayDelete(ctx context.Context) bool {
	if ctx.Err() == nil && !a.Log.Failed() {
		a.BeforeDeleting()
	}
	return ctx.Err() == nil && !a.Log.Failed()
}

func (a *applier) done(node *plan.Node) {
	node.Done = true
	if node.Op&plan.Visible != 0 {
		a.Progress.Entries.Add(1)
	}
}

// fail reports a failure, unless it only comes of being stopped.
func (a *applier) fail(w *work.Worker, op string, dir *plan.Dir, name string, err error) {
	if stop := w.Err(); stop == nil || !errors.Is(err, stop) {
		a.Log.Fail(op, dir.Ref.Label(name), a.advised(report.Cause(err)))
	}
}

func (a *applier) advised(err error) error {
	if fsys.Full(err) && !a.DeleteFirst {
		return fmt.Errorf("%w; free some space, or make room with %s", err, a.Log.Terms.Spell(option.DeleteFirst))
	}
	return err
}

// flush makes a directory's changed entries durable, if that is asked for.
func (a *applier) flush(w *work.Worker, dir *plan.Dir) {
	if !a.Fsync {
		return
	}
	handle, err := enter(&w.Dest, dir.Ref)
	if err == nil {
		err = handle.Sync()
	}
	if err != nil {
		a.fail(w, "flush", dir, "", err)
	}
}

// enter is the one place where a handle gains the right to write.
func enter(cursor *fsys.Cursor, place *fsys.DirRef) (fsys.WriteDir, error) {
	dir, err := cursor.Enter(place)
	if err != nil {
		return nil, err
	}
	return dir.(fsys.WriteDir), nil
}

func tempName(in *fsys.DirRef) string { return fsys.TempName(in.Depth) }
