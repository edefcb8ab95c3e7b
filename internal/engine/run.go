package engine

import (
	"context"
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// Sync prepares a run and finishes it. If another run creates the destination
// in between, it starts again.
func (j *Job) Sync(ctx context.Context, request Request) (Result, error) {
	for {
		result, err := j.syncOnce(ctx, request)
		refusal, refused := errors.AsType[*report.Refusal](err)
		if !refused || !errors.Is(refusal, report.ErrPlanOutdated) {
			return result, err
		}
		request.Hints = false
	}
}

func (j *Job) syncOnce(ctx context.Context, request Request) (Result, error) {
	r, err := j.Prepare(ctx, request)
	if err != nil {
		return notStarted(request, err), err
	}
	defer r.Close()
	return r.Finish(ctx)
}

func notStarted(request Request, err error) Result {
	result := Result{DryRun: request.Policy.ReadOnly, Partial: request.Scope != nil}
	if _, failed := err.(*fs.PathError); failed { //nolint:errorlint // A refusal may wrap one, and is no failure.
		result.Errors = 1
	}
	return result
}

// Finish applies the plan, unless the run is read-only, and reports the changes.
// It may be called once.
func (r *Run) Finish(ctx context.Context) (Result, error) {
	defer context.AfterFunc(ctx, r.stopReading)()
	r.progress.planned(r.plan)
	r.explainSlowPlanning()
	if !r.Policy.ReadOnly {
		if err := r.apply(ctx); err != nil {
			return notStarted(r.Request, err), err
		}
	}
	r.progress.end()
	r.closeRecord(ctx)
	r.warn(r.log.TakeWarnings()...)
	if r.OnChange != nil {
		for change := range r.Changes() {
			r.OnChange(change)
		}
	}
	result := r.Result()
	if failures := r.log.Failures(); len(failures) > 0 && ctx.Err() == nil {
		return result, failures
	}
	if r.mistake != nil && r.Policy.ReadOnly && ctx.Err() == nil {
		return result, r.mistake
	}
	return result, ctx.Err()
}

// apply returns an error only if it could not begin. Other failures are in the log.
func (r *Run) apply(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	bin, err := r.openTrash(ctx)
	if err != nil {
		return err
	}
	defer r.closeTrash(bin)
	if r.job.Command.Line != "" && r.Result().Changed {
		r.job.debt.incur()
	}
	if r.makesRoot {
		if err := r.createDest(ctx); err != nil {
			return err
		}
	}
	j := r.job
	options := apply.Options{
		Jobs:             r.Jobs,
		DeleteFirst:      j.DeleteFirst,
		Fsync:            j.Fsync,
		Attributes:       j.Attributes,
		Exact:            r.Policy.Exact,
		Record:           r.session,
		Trash:            bin,
		PostponeUnsteady: r.Policy.Repeats,
		Progress:         &r.progress.applying,
		Log:              r.log,
		BeforeDeleting: func() {
			if work.Pause(ctx, r.Policy.DeleteDelay) == nil {
				r.sources.CheckPresent()
			}
		},
	}
	if r.others != nil {
		r.others.NoteCopies(r.plan)
		options.UnlessNeeded = r.others.UnlessNeeded
	}
	if r.sources.Backup != nil {
		options.Backup = trash.NewBackup(r.sources.Backup, j.Path(j.BackupDir), j.Fsync)
	}
	if r.undo != nil {
		options.RestoreFrom = r.sources.Roots[0].At
	}
	stopTicking := r.progress.tick()
	defer stopTicking()
	apply.Run(ctx, r.plan, options)
	r.applied = true
	r.backup = options.Backup.Folder()
	return nil
}
