package treesync

import (
	"context"
	"errors"
	"iter"

	"github.com/treesync/treesync/internal/group"
	"github.com/treesync/treesync/internal/watch"

	"github.com/treesync/treesync/internal/engine"
)

// This file holds the entry points for one sync. Those for several are in group.go.

// Sync makes the destination hold exactly what the sources select, plus what is
// preserved. It plans, checks the plan, copies, and deletes last.
//
// The error is a [*RefusalError] if nothing was changed because the sync would
// be unsafe or makes no sense; a [*FailureError] if some entries could not be
// read or written; an [*ExecError] if Spec.Exec failed; or the context's. The
// result counts what was done in every case.
func Sync(ctx context.Context, spec Spec) (Result, error) {
	c, err := compile(spec)
	if err != nil {
		return Result{DryRun: spec.DryRun || spec.Diff}, exported(err)
	}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	result, err := c.job.Sync(ctx, c.job.Request())
	return c.conclude(ctx, result, err)
}

// Plan is a sync that has been planned and checked, and holds the destination's
// lock. It is for one goroutine at a time.
type Plan struct {
	compiled *compiled
	run      *engine.Run
	closed   bool
}

// Prepare plans and checks a sync, and changes nothing. Its errors are those of
// [Sync]. The plan must be closed, since other syncs into the destination wait for it.
func Prepare(ctx context.Context, spec Spec) (*Plan, error) {
	c, err := compile(spec)
	if err != nil {
		return nil, exported(err)
	}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	request := c.job.Request()
	request.Policy.Exact = true
	run, err := c.job.Prepare(ctx, request)
	if err != nil {
		return nil, exported(err)
	}
	return &Plan{compiled: c, run: run}, nil
}

// Changes yields the changes that Apply would make, in path order. After Apply,
// it yields those that were made.
func (p *Plan) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for change := range p.run.Changes() {
			if !yield(exportedChange(change)) {
				return
			}
		}
	}
}

// Result counts what Changes yields.
func (p *Plan) Result() Result { return exportedResult(p.run.Result()) }

// Mistakes returns the likely mistakes of a plan that is shown to GroupOptions.Confirm,
// or made under Spec.DryRun. Any other plan is refused for them, or forced.
func (p *Plan) Mistakes() (mistakes []error) {
	for _, mistake := range p.run.Mistakes() {
		mistakes = append(mistakes, exported(mistake))
	}
	return mistakes
}

// Apply carries the plan out, closes it, and runs Spec.Exec. It returns what
// [Sync] would. Under Spec.DryRun it only reports.
//
// It deletes and overwrites nothing that Changes did not list. If something
// new is in the way of a copy, the error matches [ErrPlanOutdated]. What is in the
// way of a deletion stays, with a [WarnLeft].
func (p *Plan) Apply(ctx context.Context) (Result, error) {
	if p.closed {
		return Result{}, errors.New("the plan has been applied or closed; prepare another")
	}
	ctx, leave := p.compiled.gate.Enter(ctx)
	defer leave()
	result, err := p.run.Finish(ctx)
	p.closed = true
	p.run.Close()
	return p.compiled.conclude(ctx, result, err)
}

// Close lets go of the destination. It may be called more than once, and the error is always nil.
func (p *Plan) Close() error {
	if !p.closed {
		_, leave := p.compiled.gate.Enter(context.Background())
		defer leave()
		p.closed = true
		p.run.Close()
	}
	return nil
}

// Watch syncs, and then keeps the destination true until the context ends, when
// it returns nil. The only error is a [*RefusalError] on the first pass. Later
// refusals hold the destination as it is, and failures are tried again.
//
// A save is first mirrored by a quick pass, which only creates and updates. A
// full pass follows when things are quiet.
func Watch(ctx context.Context, spec Spec, options WatchOptions) error {
	c, err := compile(spec)
	if err != nil {
		return exported(err)
	}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	config, err := options.config()
	if err != nil {
		return exported(err)
	}
	config.OnPass = c.reporter(options.OnSync)
	config.OnReady, config.OnWaiting = c.gate.Func(options.OnReady), c.gate.Func(options.OnWaiting)
	return exported(watch.Watch(ctx, c.job, config))
}

// Explain plans the sync, changes nothing, and reports what the planner decided
// about a path, which is relative to the destination. If the plan is made but
// then refused, or has failures, it returns the explanation with the error.
func Explain(ctx context.Context, spec Spec, path string) (Explanation, error) {
	c, err := compile(spec)
	if err != nil {
		return Explanation{}, exported(err)
	}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	e, _, err := c.job.Explain(ctx, path)
	return exportedExplanation(e), exported(err)
}

// CheckOverlap returns a [*RefusalError] for [ErrOverlap] if syncing spec would
// delete something that syncing other produces, or a source that other requires,
// which is then its Path. Its advice is the preserve patterns that would settle
// it. The two are taken to share spec's Filesystem.
//
// It changes nothing, and reads the sources only if one of the syncs has a path
// in the other's destination. Of a source that does not exist yet it knows only
// the subdirectory.
func CheckOverlap(ctx context.Context, spec, other Spec) error {
	other.Filesystem = spec.Filesystem
	ours, err := compile(spec)
	if err != nil {
		return exported(err)
	}
	theirs, err := compileOn(other, ours.job.FS, ours.gate, newParsedPatterns())
	if err != nil {
		return exported(err)
	}
	ctx, leave := ours.gate.Enter(ctx)
	defer leave()
	return exported(group.CheckOverlap(ctx, ours.job, theirs.job))
}

// Validate checks all that can be checked without looking at the system: options,
// patterns and rename rules. The error is a [*RefusalError].
func (s Spec) Validate() error {
	_, err := compile(s)
	return exported(err)
}

// conclude runs the command, if the outcome calls for it.
func (c *compiled) conclude(ctx context.Context, result engine.Result, err error) (Result, error) {
	if err == nil {
		err = c.job.RunCommand(ctx, result)
	}
	return exportedResult(result), exported(err)
}
