package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/review"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/undo"
)

// Run is a plan that has been made and checked, with the lock that keeps it true.
type Run struct {
	job *Job
	Request
	log      *report.Log
	progress progress

	// dest is the destination as the user named it, and root the directory that the plan
	// starts from. They are the same, unless the destination is an archive.
	dest, root *fsys.Location
	// lock is nil unless root is held.
	lock io.Closer

	// cache is nil if there is none. hadRecord says that earlier runs had left something in the record.
	cache     *fsys.Location
	session   *record.Session
	hadRecord bool

	// usesTrash says that the run must save what is foreign. trash is nil even then if it cannot be used.
	usesTrash bool
	trash     *trash.Trash

	syncState
	undoState

	// plan is sealed once the run has been prepared.
	plan *plan.Plan
	// deferred is the refusal that a dry run ends with, once it has listed its changes.
	deferred *report.Refusal

	// outcomes is nil until the plan has been applied.
	outcomes *apply.Outcomes
	// backup is the folder in the backup directory, and runID the one in the trash, which holds trashed files for good.
	backup, runID string
	trashed       int
}

// syncState is the part of a Run that only a sync has.
type syncState struct {
	sources *source.Tree
	// stopReading ends the context that the sources were opened with.
	stopReading context.CancelFunc
	others      Others
	// archive is nil unless the destination is one.
	archive *archiveRun
	// isReversed says that only the sync in the other direction has a record.
	isReversed   bool
	mounts       mountWatch
	verdict      review.Verdict
	need         trash.Need
	differences  map[*plan.Node]difference
	planningTime time.Duration
}

// undoState is the part of a Run that only an undo has.
type undoState struct {
	undo *undo.Undo
	// folderLock, unless nil, keeps the run that is taken back from being pruned.
	folderLock io.Closer
}

// Sync prepares a run, has it confirmed if the request says so, and finishes it. If another
// run creates the destination in between, it starts again.
func (j *Job) Sync(ctx context.Context, request Request) (report.Result, error) {
	for {
		result, err := j.syncOnce(ctx, request)
		refusal, isRefused := errors.AsType[*report.Refusal](err)
		if !isRefused || !refusal.Is(report.ErrPlanOutdated) || request.Confirm != nil {
			return result, err
		}
		request.Hints = false
	}
}

func (j *Job) syncOnce(ctx context.Context, request Request) (report.Result, error) {
	r, err := j.Prepare(ctx, request)
	if err != nil {
		return notStarted(request, err), err
	}
	defer r.Close()
	if request.Confirm != nil {
		if err := request.Confirm(r); err != nil {
			return report.Result{}, err
		}
	}
	return r.Finish(ctx)
}

// notStarted returns the result of a run that ended with an error before its first change.
func notStarted(request Request, err error) report.Result {
	result := report.Result{DryRun: request.Policy.ReadOnly, Partial: request.Policy.NoRemovals}
	if _, failed := errors.AsType[*report.FailureError](err); failed {
		result.Errors = 1
	}
	return result
}

// Prepare takes the lock, reads the trees and checks the outcome. The run must be closed.
func (j *Job) Prepare(ctx context.Context, request Request) (*Run, error) {
	r := j.newRun(request)
	isPrepared := false
	defer func() { // Deferred, since the caller's own filesystem may panic.
		if !isPrepared {
			r.Close()
		}
	}()
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	isPrepared = true
	return r, nil
}

func (j *Job) newRun(request Request) *Run {
	r := &Run{job: j, Request: request, log: j.newLog()}
	r.progress.report = request.OnProgress
	if m := j.Mistake; m != nil {
		r.log.Mistake(m.Allow, m.Path, m.Cause, m.Advice)
	}
	if !j.Concurrent() {
		r.Jobs = 1
	}
	return r
}

func (r *Run) prepare(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.job.checkSystem(); err != nil {
		return err
	}
	if err := r.makePlan(ctx); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := r.check(); err != nil {
		return err
	}
	return ctx.Err() // A warning may have made the caller stop.
}

// Finish applies the plan, unless the run is read-only, and reports the changes.
// It may be called once.
func (r *Run) Finish(ctx context.Context) (report.Result, error) {
	if r.stopReading != nil {
		defer context.AfterFunc(ctx, r.stopReading)()
	}
	if r.OnPlanned != nil {
		r.OnPlanned()
	}
	r.progress.planned(r.plannedWork)
	r.explainSlowPlanning()
	if !r.Policy.ReadOnly {
		if err := r.apply(ctx); err != nil {
			return notStarted(r.Request, err), err
		}
	}
	if r.undo != nil {
		r.finishUndo(ctx)
	}
	r.progress.end()
	r.closeRecord(ctx)
	r.warn(r.log.TakeWarnings()...)
	r.reportChanges()
	err := cmp.Or(ctx.Err(), r.log.Err())
	if err == nil && r.deferred != nil {
		err = r.deferred
	}
	return r.Result(), err
}

func (r *Run) reportChanges() {
	if r.OnFinished != nil {
		r.OnFinished(r)
		return
	}
	if r.job.OnChange != nil {
		for change := range r.Changes() {
			r.job.OnChange(change)
		}
	}
}

// Close lets go of the sources and the destination. It may be called more than once.
func (r *Run) Close() {
	r.progress.end()
	if r.stopReading != nil {
		r.stopReading()
	}
	if r.archive != nil && r.archive.entries != nil {
		r.archive.entries.Close()
	}
	if r.sources != nil {
		r.sources.Close()
		r.sources = nil
	}
	if r.session != nil {
		r.session.Close()
	}
	for _, lock := range []*io.Closer{&r.folderLock, &r.lock} {
		if *lock != nil {
			fsys.CloseQuietly(*lock) // The lock goes with the descriptor in any case.
			*lock = nil
		}
	}
}

func (r *Run) warn(warnings ...report.Warning) {
	if r.OnWarning == nil {
		return
	}
	for _, warning := range warnings {
		r.OnWarning(warning)
	}
}
