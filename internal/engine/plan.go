package engine

import (
	"context"
	"time"

	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/review"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file has a sync's plan made, rewritten and reviewed.

// makePlan returns an error only if there is no plan. What is wrong with one is in the log.
func (r *Run) makePlan(ctx context.Context) error {
	stopTicking := r.progress.tick()
	defer stopTicking()
	inputs, err := r.claimDest(ctx)
	if err != nil {
		return err
	}
	// An archive may be read again when the plan is applied, by which time ctx may have ended.
	reading, stopReading := context.WithCancel(context.WithoutCancel(ctx))
	r.stopReading = stopReading
	defer context.AfterFunc(ctx, stopReading)()
	if err := r.openSources(reading, inputs); err != nil {
		return err
	}
	began := time.Now()
	defer func() { r.planningTime = time.Since(began) }()
	if r.job.Archive != nil {
		r.planArchive(ctx)
		return nil
	}
	return r.planDirectory(ctx)
}

// claimDest finds the destination and takes its lock. It returns that as the sources need to know it.
func (r *Run) claimDest(ctx context.Context) (source.Inputs, error) {
	if r.job.Archive != nil {
		err := r.claimArchive(ctx)
		return source.Inputs{Archive: r.dest}, err
	}
	err := r.claimRoot(ctx, r.job.locateDest)
	r.dest = r.root
	return source.Inputs{Dest: r.dest}, err
}

func (r *Run) planDirectory(ctx context.Context) error {
	options, err := r.planOptions(ctx)
	if err != nil {
		return err
	}
	reviewer := r.newReviewer(options.Keep)
	if r.Hints {
		options.OnKept, options.OnLink = reviewer.NoteKept, reviewer.NoteLink
	}
	work.Run(ctx, r.Jobs, func(w *work.Worker) {
		r.plan = plan.Make(w, r.sources, options)
		if w.Err() == nil && r.log.Refusal() == nil {
			r.plan.FindMoves(w, options, !r.sources.NoLeases)
			reviewer.History = r.history()
			r.verdict = reviewer.Review(w, r.plan)
		}
		r.markForeign(w)
		r.plan.Seal()
		if r.job.Diff && r.log.Refusal() == nil {
			r.findDifferences(w)
		}
	})
	return nil
}

// openSources also finds the trash and opens the record. The inputs have only the destination.
func (r *Run) openSources(ctx context.Context, inputs source.Inputs) (err error) {
	inputs.Scope, inputs.OnOmit, inputs.Log = r.Scope, r.onOmit, r.log
	inputs.GitLists = r.GitLists
	r.sources, err = r.job.Open(ctx, &r.job.Sources, inputs)
	if err != nil {
		return err
	}
	r.findTrash(r.sources.Trash)
	r.openRecord()
	r.isReversed = r.goesAgainstRecord()
	r.sources.NoLeases = r.Policy.NoLeases || r.session.Forgets
	return nil
}

func (r *Run) planOptions(ctx context.Context) (options plan.Options, err error) {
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
		OnMount:    r.mounts.noteInDest,
	}
	if !r.Policy.NoRemovals {
		if options.Keep, err = j.keepRules(r.dest, r.sources.Cache, r.sources.Trash, r.sources.Roots); err != nil {
			return options, err
		}
	}
	if j.Others != nil {
		r.others = j.Others(ctx, r.log)
		options.Keep.OtherTasks = r.others.Need
	}
	return options, nil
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
	reviewer.JustCopied = r.JustCopied
	if r.Policy.HoldsBackNearMisses {
		reviewer.Held = &j.held
	}
	return reviewer
}
