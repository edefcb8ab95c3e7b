// Package treesync makes a destination directory hold exactly what its sources
// select, and deletes the rest except what is preserved, as Gradle's Sync task
// does.
//
//	result, err := treesync.Sync(ctx, treesync.Spec{
//		From:     []treesync.Source{{Path: "build/site"}},
//		Into:     "public",
//		Preserve: treesync.Filter{Include: []string{"uploads/**"}},
//	})
//
// [Sync] runs once, [Prepare] shows the plan before it is applied, [Watch] keeps
// the destination true, and [Explain] says what would happen to one path.
// All take a [Spec]. [Undo] takes back a sync that had a Spec.TrashDir. A [Group]
// runs or watches several syncs in order, so that none deletes what another makes
// or needs. The package never prints or exits.
//
// # Patterns
//
// Patterns are anchored: "*.log" is the top level only, and "**/*.log" any
// depth. "*" and "?" match within one name, "**" as a whole segment any number
// of names, and "[a-z]" and "{a,b}" work as in a shell. A pattern that matches a
// directory covers what is in it, except an include that ends in a wildcard.
package treesync

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/group"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/watch"
)

// Sync makes the destination hold exactly what the sources select, plus what is
// preserved. It plans, checks the plan, copies, and deletes last.
//
// The error is a [*RefusalError] if nothing was changed because the sync would
// be unsafe or makes no sense; a [*FailureError] if some entries could not be
// read or written; an [*ExecError] if Spec.Exec failed; or the context's. The
// result counts what was done in every case.
func Sync(ctx context.Context, spec Spec) (Result, error) {
	result := Result{DryRun: spec.DryRun || spec.Diff}
	keepResult := func(_ string, synced Result, _ error) { result = synced }
	err := Group{Tasks: []Task{{Spec: spec}}}.Run(ctx, GroupOptions{OnSync: keepResult})
	if inTask, ok := err.(*TaskError); ok { //nolint:errorlint // Only the group's own wrapping comes off.
		err = inTask.Err
	}
	return result, err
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
func Prepare(ctx context.Context, spec Spec) (plan *Plan, err error) {
	err = withCompiled(ctx, spec, func(ctx context.Context, c *compiled) error {
		request := c.job.Request()
		request.Policy.Exact = true
		run, err := c.job.Prepare(ctx, request)
		if err == nil {
			plan = &Plan{compiled: c, run: run}
		}
		return err
	})
	return plan, err
}

// Changes yields the changes that Apply would make, in path order. After Apply,
// it yields those that were made.
func (p *Plan) Changes() iter.Seq[Change] { return p.run.Changes() }

// Result counts what Changes yields.
func (p *Plan) Result() Result { return p.run.Result() }

// Mistakes returns the likely mistakes of a plan that is shown to GroupOptions.Confirm,
// or made under Spec.DryRun. Any other plan is refused for them, or forced.
func (p *Plan) Mistakes() (mistakes []error) {
	for _, mistake := range p.run.Mistakes() {
		mistakes = append(mistakes, mistake)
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
	if err == nil {
		err = p.compiled.job.RunCommand(ctx, result)
	}
	p.compiled.job.Tidy(ctx)
	return result, err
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
	return withCompiled(ctx, spec, func(ctx context.Context, c *compiled) error {
		config, err := options.config()
		if err != nil {
			return err
		}
		config.OnPass = c.reporter(options.OnSync)
		config.OnReady, config.OnWaiting = c.gate.Func(options.OnReady), c.gate.Func(options.OnWaiting)
		return watch.Watch(ctx, c.job, config)
	})
}

// Explain plans the sync, changes nothing, and reports what the planner decided
// about a path, which is relative to the destination. If the plan is made but
// then refused, or has failures, it returns the explanation with the error.
func Explain(ctx context.Context, spec Spec, path string) (Explanation, error) {
	var explanation Explanation
	err := withCompiled(ctx, spec, func(ctx context.Context, c *compiled) (err error) {
		explanation, _, err = c.job.Explain(ctx, path)
		return err
	})
	return explanation, err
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
	return withCompiled(ctx, spec, func(ctx context.Context, ours *compiled) error {
		theirs, err := ours.compile(other, ours.job.FS)
		if err != nil {
			return err
		}
		return group.CheckOverlap(ctx, ours.job, theirs.job)
	})
}

// Validate checks all that can be checked without looking at the system: options,
// patterns and rename rules. The error is a [*RefusalError].
func (s Spec) Validate() error {
	return withCompiled(context.Background(), s, func(context.Context, *compiled) error { return nil })
}

// DefaultDebounce is the wait that a WatchOptions.Debounce of zero stands for.
const DefaultDebounce = 25 * time.Millisecond

// WatchOptions says how to watch.
type WatchOptions struct {
	// Debounce is how long to wait after an event, for more. Zero means
	// [DefaultDebounce], and a negative value no wait at all.
	Debounce time.Duration
	// Poll, unless zero, replaces events with a full pass at this interval, for
	// network and container mounts. Sources that are not on disk are always polled.
	Poll time.Duration
	// Wait puts the first pass off until every source that is not optional exists
	// and selects a file. Spec.OnWarning is told with a [WarnWaiting].
	Wait bool
	// OnSync is called after a pass, following its calls of Spec.OnChange, with
	// what [Sync] would return; and with an [*ExecError] when Spec.Exec fails. A
	// pass with no news is not reported: a quick pass or a poll that changed
	// nothing, or a retry that met the same errors.
	OnSync func(Result, error)
	// OnReady is called once, after OnSync for the first full pass, even if that failed.
	OnReady func()
	// OnWaiting is called once, if Wait finds a source missing or empty at the start.
	OnWaiting func()
}

// config leaves out what belongs to one job.
func (o WatchOptions) config() (watch.Config, error) {
	if o.Poll < 0 {
		return watch.Config{}, report.Refuse(report.ErrInvalidSpec, "", "the interval to poll at is negative", "give a duration such as 2s")
	}
	return watch.Config{Debounce: max(0, cmp.Or(o.Debounce, DefaultDebounce)), Poll: o.Poll, Wait: o.Wait}, nil
}

// reporter reports a pass in one callback, so that the changes of two are not mixed.
func (c *compiled) reporter(onSync func(Result, error)) func(Result, iter.Seq[Change], error) {
	return func(result Result, changes iter.Seq[Change], err error) {
		c.gate.Call(func() {
			if changes != nil && c.spec.OnChange != nil {
				for change := range changes {
					c.spec.OnChange(change)
				}
			}
			if onSync != nil {
				onSync(result, err)
			}
		})
	}
}
