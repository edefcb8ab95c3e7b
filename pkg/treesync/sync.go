package treesync

import (
	"context"
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/watch"
	"github.com/treesync/treesync/internal/work"
)

// Sync makes the destination hold exactly what the sources select, plus what is
// preserved. It plans, checks the plan, copies, and deletes last.
//
// The error is a [*RefusalError] if nothing was changed because the sync would
// be unsafe or makes no sense; a [*FailureError] if some entries could not be
// read or written; an [*ExecError] if Spec.Exec failed; or the context's. The
// result counts what was done in every case.
func Sync(ctx context.Context, spec Spec) (Result, error) {
	j, err := compile(spec)
	if err != nil {
		return Result{DryRun: spec.DryRun}, exported(err)
	}
	result, err := j.newRun().sync(ctx)
	if err == nil && result.Changed() {
		err = j.exec(ctx)
	}
	return result, err
}

// run is one pass over the trees.
type run struct {
	*job
	// These start as the spec says. Watch and Explain change them.
	dryRun    bool
	jobs      int
	onChange  func(Change)
	onWarning func(Warning)
	// hints asks for slips in the patterns to be pointed out.
	hints bool
	// focus and watch are set by Watch, trace and onOmit by Explain.
	focus  pathtree.Tree
	watch  *watch.Pass
	trace  *plan.Trace
	onOmit func(source.Omission)

	locked   bool
	log      *report.Log
	tree     *source.Tree
	progress progress
}

func (j *job) newRun() *run {
	return &run{
		job: j, dryRun: j.spec.DryRun, jobs: j.spec.Jobs,
		onChange: j.spec.OnChange, onWarning: j.spec.OnWarning, hints: j.spec.OnWarning != nil,
	}
}

func (r *run) sync(ctx context.Context) (Result, error) {
	defer r.close()
	stopProgress := r.startProgress()
	defer stopProgress()

	result := Result{DryRun: r.dryRun, Partial: r.focus != nil}
	p, err := r.plan(ctx)
	if err == nil && !r.tree.Dest.Exists() {
		result.changed = true
		p, err = r.createDest(ctx, p)
	}
	if err != nil {
		result.changed = false
		if _, failed := errors.AsType[*fs.PathError](err); failed {
			result.Errors = 1
		}
		return result, exported(err)
	}
	r.flushWarnings()
	r.progress.planned(p)
	if !r.dryRun {
		result.Backup = r.apply(ctx, p)
	}
	stopProgress()
	r.flushWarnings()
	r.tally(p, &result)

	failures := r.log.Failures()
	if result.Errors = len(failures); ctx.Err() == nil && len(failures) > 0 {
		return result, &FailureError{Failures: failures}
	}
	return result, ctx.Err()
}

// plan takes the lock, reads the trees and checks the outcome. It writes nothing.
func (r *run) plan(ctx context.Context) (p *plan.Plan, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	dest, err := r.claimDest(ctx)
	if err != nil {
		return nil, err
	}
	r.log = &report.Log{}
	if r.tree, err = r.openSources(source.Inputs{Dest: dest, Focus: r.focus, Hints: r.hints, OnOmit: r.onOmit, Log: r.log}); err != nil {
		return nil, err
	}
	keeping := r.keeping
	if r.focus == nil { // A focused pass deletes nothing.
		if keeping, err = r.keepingIn(dest); err != nil {
			return nil, err
		}
	}
	options := plan.Options{
		Into: r.into(), KeepRules: keeping, AllowEmpty: r.spec.AllowEmpty, MaxDelete: r.spec.MaxDelete,
		ByContent: r.spec.Compare == CompareContent, NoTimes: r.spec.NoTimes,
		// Either would otherwise delete, or say it would, before it met an unreadable file.
		TryReading: r.dryRun || r.spec.DeleteFirst,
		Measure:    r.spec.OnProgress != nil,
		Seen:       &r.progress.seen, Trace: r.trace,
	}
	work.Run(ctx, r.jobs, func(w *work.Worker) {
		if p = plan.Make(w, r.tree, options); r.hints && w.Err() == nil {
			r.giveHints(w, p)
		}
	})
	if refusal := r.log.Refusal(); refusal != nil && ctx.Err() == nil {
		return p, refusal
	}
	return p, ctx.Err()
}

// apply carries the plan out, and returns the backup folder if one was made.
func (r *run) apply(ctx context.Context, p *plan.Plan) string {
	options := apply.Options{
		Jobs: r.jobs, DeleteFirst: r.spec.DeleteFirst, Fsync: r.spec.Fsync, NoTimes: r.spec.NoTimes,
		Progress: &r.progress.done, Log: r.log,
		BeforeDeleting: func() {
			if r.watch != nil {
				_ = pause(ctx, r.watch.DeleteDelay)
			}
			r.tree.CheckPresent()
		},
	}
	if r.tree.Backup != nil {
		options.Backup = &apply.Backup{Dir: r.tree.Backup, Label: r.path(r.spec.BackupDir), Fsync: r.spec.Fsync}
	}
	if r.watch != nil {
		options.Watch = &r.watch.Watch
		r.watch.Checked()
	}
	apply.Run(ctx, p, options)
	return options.Backup.Folder()
}

func (r *run) warn(warning report.Warning) { notify(r.job, r.onWarning, Warning(warning)) }

func (r *run) flushWarnings() {
	for _, warning := range r.log.TakeWarnings() {
		r.warn(warning)
	}
}

func (r *run) close() {
	if r.tree != nil {
		r.tree.Close()
	}
	if r.locked {
		r.lock.release()
	}
}
