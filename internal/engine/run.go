package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/review"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// Run is a plan that has been made and checked, with the lock that keeps it true.
type Run struct {
	job *Job
	Request

	// lock is nil unless the destination is held.
	lock     io.Closer
	log      *report.Log
	sources  *source.Tree
	plan     *plan.Plan
	progress progress
	// stopReading ends the context that the sources were opened with.
	stopReading  context.CancelFunc
	differences  map[*plan.Node]difference
	others       Others
	record       *record.Record
	session      *record.Session
	planningTime time.Duration
	verdict      review.Verdict
	// mistake is the refusal that a dry run ends with, or that someone is asked to overrule.
	mistake *report.Refusal
	// makesRoot says that the destination did not exist when the plan was made.
	makesRoot bool
	// applied says that the plan's nodes tell what was done.
	applied bool
	backup  string
	trashed int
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

// makePlan returns an error only if there is no plan. What is wrong with one is in the log.
func (r *Run) makePlan(ctx context.Context) error {
	stopTicking := r.progress.tick()
	defer stopTicking()
	dest, err := r.claimDest(ctx)
	if err != nil {
		return err
	}
	r.makesRoot = !dest.Exists()
	if r.undo != nil {
		if err := r.chooseFolder(dest); err != nil {
			return err
		}
	}
	inputs := source.Inputs{Dest: dest, Scope: r.Scope, NoLeases: r.Policy.NoLeases, OnOmit: r.onOmit, Log: r.log}
	// An archive may be read again when the plan is applied, by which time ctx may have ended.
	reading, stopReading := context.WithCancel(context.WithoutCancel(ctx))
	r.stopReading = stopReading
	defer context.AfterFunc(ctx, stopReading)()
	r.sources, err = r.job.Open(reading, &r.job.Sources, inputs)
	if err != nil {
		return err
	}
	r.openRecord()
	began := time.Now()
	defer func() { r.planningTime = time.Since(began) }()
	options, err := r.planOptions(dest)
	if err != nil {
		return err
	}
	if r.undo != nil {
		options.Keep.Undoes = r.planUndo()
	}
	if r.job.Others != nil {
		r.others = r.job.Others(ctx, r.log)
		options.Keep.OtherTasks = r.others.Need
	}
	reviewer := r.newReviewer(options.Keep)
	if r.Hints {
		options.OnKept, options.OnLink = reviewer.NoteKept, reviewer.NoteLink
	}
	work.Run(ctx, r.Jobs, func(w *work.Worker) {
		r.plan = plan.Make(w, r.sources, options)
		if w.Err() == nil {
			r.verdict = reviewer.Review(w, r.plan)
		}
		if r.job.usesTrash() {
			r.plan.MarkForeign(w, r.session)
		}
		if r.job.Diff && r.log.Refusal() == nil {
			r.findDifferences(w)
		}
	})
	return nil
}

func (r *Run) planOptions(dest *fsys.Location) (options plan.Options, err error) {
	j := r.job
	options = plan.Options{
		Into:       j.into(),
		Keep:       j.Rules,
		Limits:     r.Policy.Limits,
		Compare:    j.Compare,
		Attributes: j.Attributes,
		Record:     r.session,
		// Either would otherwise delete, or say it would, before it met an unreadable file.
		TryReading: r.Policy.ReadOnly || j.DeleteFirst,
		DryRun:     r.Policy.ReadOnly,
		Measure:    r.OnProgress != nil || r.Policy.Exact,
		Progress:   &r.progress.planning,
		Trace:      r.trace,
	}
	if !r.Policy.NoRemovals {
		options.Keep, err = j.KeepRules(dest)
	}
	return options, err
}

func (r *Run) Close() {
	r.progress.end()
	if r.sources != nil {
		r.stopReading()
		r.sources.Close()
		r.sources = nil
	}
	if r.lock != nil {
		_ = r.lock.Close() // The lock goes with the descriptor in any case.
		r.lock = nil
	}
}

// Sync prepares a run and finishes it. If another run creates the destination
// in between, it starts again.
func (j *Job) Sync(ctx context.Context, request Request) (report.Result, error) {
	for {
		result, err := j.syncOnce(ctx, request)
		refusal, refused := errors.AsType[*report.Refusal](err)
		if !refused || !errors.Is(refusal, report.ErrPlanOutdated) {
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
	return r.Finish(ctx)
}

func notStarted(request Request, err error) report.Result {
	result := report.Result{DryRun: request.Policy.ReadOnly, Partial: request.Scope != nil}
	if _, failed := errors.AsType[*report.FailureError](err); failed {
		result.Errors = 1
	}
	return result
}

// Finish applies the plan, unless the run is read-only, and reports the changes.
// It may be called once.
func (r *Run) Finish(ctx context.Context) (report.Result, error) {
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
	if r.OnFinished != nil {
		r.OnFinished(r)
	} else if r.job.OnChange != nil {
		for change := range r.Changes() {
			r.job.OnChange(change)
		}
	}
	result := r.Result()
	if failures := r.log.Err(); failures != nil && ctx.Err() == nil {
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
	if r.makesRoot {
		if err := r.createDest(ctx); err != nil {
			return err
		}
	}
	r.beforeChanges(record.Hash(0).Text(r.sources.Dest.Path))
	j := r.job
	options := apply.Options{
		Jobs:             r.Jobs,
		DeleteFirst:      j.DeleteFirst,
		Fsync:            j.Fsync,
		Attributes:       j.Attributes,
		Exact:            r.Policy.Exact,
		Record:           r.session,
		Remembers:        r.remembers(),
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
	r.afterChanges()
	r.backup = options.Backup.Folder()
	return nil
}

func (r *Run) newReviewer(keep plan.KeepRules) *review.Reviewer {
	j := r.job
	reviewer := &review.Reviewer{
		Spec:      &j.Spec,
		Sources:   r.sources,
		Keep:      keep,
		Chmod:     j.Attributes.Chmod,
		Record:    r.session,
		Remembers: r.remembers() && !r.Policy.ReadOnly,
		Hints:     r.Hints,
		Watching:  r.Policy.Watching,
	}
	if r.Policy.HoldsBackNearMisses {
		reviewer.Held = &j.held
	}
	if r.Scope == nil {
		reviewer.History = review.History{IsReversed: !r.record.Exists() && r.hasReverseRecord(), LostVolume: r.session.LostVolume(r.sources.Dest)}
	}
	return reviewer
}

// ErrPutOff ends a run whose Request.MayDeleteMany has said no. Nothing was changed or reported.
var ErrPutOff = errors.New("a large deletion is put off")

// check has the last word on a plan, and passes its warnings on.
func (r *Run) check() error {
	if failure := r.sources.Damage(); failure != nil {
		return failure
	}
	if r.verdict.IsLargeDeletion && r.MayDeleteMany != nil && !r.MayDeleteMany(r.Result()) {
		return ErrPutOff
	}
	if refusal := r.refuseEmptySource(); refusal != nil {
		return refusal
	}
	if refusal := r.log.Refusal(); refusal != nil {
		for _, mistake := range r.log.Mistakes() {
			r.log.Warn(report.Hint, mistake.Path, mistake.Error())
		}
		return r.refuse(refusal)
	}
	r.mistake = r.log.LikelyMistake()
	isMistaken := r.mistake != nil && !r.Policy.Asks
	if isMistaken && !r.Policy.ReadOnly { // A dry run first lists what would happen.
		return r.refuse(r.mistake)
	}
	if refusal := r.checkTrash(); refusal != nil && !isMistaken {
		return r.refuse(refusal)
	}
	warnings := r.log.TakeWarnings()
	if r.job.Strict && len(warnings) > 0 && !isMistaken {
		r.warn(warnings[1:]...)
		return report.Refuse(report.ErrStrict, warnings[0].Path, warnings[0].Message,
			"nothing was changed, because of "+r.job.Terms.Spell(option.Strict))
	}
	r.warn(warnings...)
	return nil
}

// refuse passes on the hints, which often name the real cause, and no other warning.
func (r *Run) refuse(refusal *report.Refusal) error {
	r.warn(slices.DeleteFunc(r.log.TakeWarnings(), func(w report.Warning) bool { return w.Kind != report.Hint })...)
	return refusal
}

func (r *Run) Mistakes() []*report.Refusal {
	if r.mistake == nil {
		return nil
	}
	return r.log.Mistakes()
}

// refuseEmptySource comes before the hints, since no rule matches in an empty source.
func (r *Run) refuseEmptySource() *report.Refusal {
	if !r.Policy.NeedsFiles || len(r.log.Failures()) > 0 {
		return nil
	}
	other := r.log.Refusal()
	if other != nil && !other.Is(report.ErrNothingSelected) && !other.Is(report.ErrTooManyDeletions) {
		return nil // It may be why nothing was selected.
	}
	for _, root := range r.sources.Roots {
		if !root.Optional && !root.Selected() {
			return report.Refuse(report.ErrNothingSelected, root.Label, fmt.Sprintf("the source %s selects no file", report.Quote(root.Label)), "")
		}
	}
	return nil
}

func (r *Run) warn(warnings ...report.Warning) {
	if r.OnWarning == nil {
		return
	}
	for _, warning := range warnings {
		r.OnWarning(warning)
	}
}
