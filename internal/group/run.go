package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/report"
)

func (g *Group) Run(ctx context.Context) error {
	if err := g.checkAll(ctx); err != nil {
		return err
	}
	return g.walk(ctx, func(t *turn) error {
		result, err := t.sync(ctx)
		if t.excuses(err, t.note) {
			t.isPending = true
			return nil
		}
		t.OnSync(result, nil, err)
		if err != nil || result.DryRun {
			t.isPending = result.Changed()
			return err
		}
		t.hasChanged = result.Changed() || t.hasCommand()
		return t.Job.RunCommand(ctx, result)
	})
}

func (t *turn) sync(ctx context.Context) (report.Result, error) {
	t.noteIfEarly()
	request := t.Job.Request()
	if t.Confirm == nil || t.Job.DryRun {
		return t.Job.Sync(ctx, request)
	}
	request.Policy.Exact, request.Policy.Asks = true, true
	run, err := t.Job.Prepare(ctx, request)
	if err != nil {
		return report.Result{}, err
	}
	defer run.Close()
	if err := t.Confirm(run); err != nil {
		return report.Result{}, err
	}
	return run.Finish(ctx)
}

// Explain calls found with what each chosen task would do with a path in its destination.
func (g *Group) Explain(ctx context.Context, path string, found func(task string, e report.Explanation)) error {
	return g.walk(ctx, func(t *turn) error {
		t.noteIfEarly()
		explanation, hasChanges, err := t.Job.Explain(ctx, path)
		if t.excuses(err, t.note) {
			t.isPending = true
			return nil
		}
		if explanation.Verdict != "" {
			found(t.Name, explanation)
		}
		t.isPending = hasChanges
		return err
	})
}

// Rehearse returns the refusal that watching the tasks would meet at the start. It
// changes nothing, and calls no callback.
func (g *Group) Rehearse(ctx context.Context, wait bool) error {
	return g.walk(ctx, func(t *turn) error {
		waits := wait || t.followsCommand
		request := engine.Request{Policy: engine.Policy{ReadOnly: true, NeedsFiles: waits}, Hints: t.Job.Strict, Jobs: t.Job.Jobs}
		result, err := t.Job.Sync(ctx, request)
		_, isRefused := errors.AsType[*report.Refusal](err)
		isAwaited := waits && lacksFiles(err)
		if isRefused && !isAwaited && !t.excuses(err, func(string, string) {}) {
			return err
		}
		t.isPending = result.Changed() || err != nil
		return nil
	})
}

// checkAll refuses what can be known before the first task runs.
func (g *Group) checkAll(ctx context.Context) error {
	if len(g.tasks) == 1 {
		return nil
	}
	return g.walk(ctx, func(t *turn) error {
		t.isPending = true
		if t.Job.Mistake == nil || t.Job.Allowed().Has(t.Job.Mistake.Allow) || t.Confirm != nil {
			return nil
		}
		return t.Job.Mistake.Overrulable(t.Job.Terms, t.Job.Mistake.Allow)
	})
}

// turn is a task, with what the earlier ones have still to do for it.
type turn struct {
	*Task
	group *Group
	// pending holds the earlier tasks whose changes are still to be made.
	pending map[*Task]bool
	// unmade, unless nil, is something that the task reads from one of them.
	unmade *feed
	// command, unless nil, is one of them that the task depends on, however
	// indirectly, and whose command may make anything.
	command *Task

	// The step sets one of these if it has changed the destination or, as in a dry
	// run, has still to. A later task must not be refused for lack of those changes.
	hasChanged, isPending bool
}

// walk gives each chosen task its turn: it checks that the task spares the others,
// and takes its step. The step's error comes back as an *Error.
func (g *Group) walk(ctx context.Context, step func(*turn) error) error {
	isPending := map[*Task]bool{}
	commandBefore := map[*Task]*Task{}
	for _, task := range g.chosen {
		t := &turn{Task: task, group: g, pending: isPending}
		for _, needed := range task.needs {
			t.command = cmp.Or(t.command, commandBefore[needed])
			if isPending[needed] && needed.hasCommand() {
				t.command = needed
			}
		}
		commandBefore[task] = t.command
		if err := t.spareOthers(ctx); err != nil {
			return err
		}
		if err := step(t); err != nil {
			return &Error{Task: task.Name, Err: err}
		}
		if t.hasChanged {
			g.noteChanged(task)
		} else if t.isPending || t.unmade != nil {
			isPending[task] = true
		}
	}
	return nil
}

// spareOthers checks the task against the others, and has its runs guarded.
func (t *turn) spareOthers(ctx context.Context) error {
	g := t.group
	if len(g.tasks) == 1 {
		return nil
	}
	feeds := g.survey().sites[t.Task].feeds
	if i := slices.IndexFunc(feeds, func(f feed) bool { return t.pending[f.maker] }); i >= 0 {
		t.unmade = &feeds[i]
	}
	// Once the earlier tasks have run, its sources may give what another task needs.
	isEarly := t.unmade != nil
	if g.isAccepted {
		return nil
	}
	t.Job.Others = func(ctx context.Context, log *report.Log) engine.Others {
		return &guard{ctx: ctx, group: g, task: t.Task, log: log, isEarly: isEarly}
	}
	return g.check(ctx, t.Task, isEarly)
}

func (t *turn) noteIfEarly() {
	if t.unmade != nil {
		t.note(t.unmade.path, fmt.Sprintf("the source %s is output that the task %q has still to make%s", report.Quote(t.unmade.path), t.unmade.maker.Name, mayDiffer))
	}
}

const mayDiffer = ", so a real run may differ"

// excuses reports whether an error may be gone once the pending changes are made. It
// then gives a note, unless noteIfEarly says all that there is to say.
func (t *turn) excuses(err error, note func(path, message string)) bool {
	refusal, isRefused := errors.AsType[*report.Refusal](err)
	if !isRefused || len(t.pending) == 0 {
		return false
	}
	path, isEarly := refusal.Path, t.unmade != nil
	// Such as a source, a followed link, an archive or an ignore file.
	isAboutInput := path != "" && slices.ContainsFunc([]error{report.ErrSourceMissing, report.ErrBadSource, report.ErrInvalidSpec}, refusal.Is)
	dependsOnContents := slices.ContainsFunc([]error{
		report.ErrDuplicate, report.ErrInTheWay, report.ErrTooManyDeletions, report.ErrLikelyMistake, report.ErrStrict,
	}, refusal.Is)
	var maker *Task
	if isAboutInput {
		maker = t.makerOf(path)
	}
	switch {
	case isEarly && (maker != nil || refusal.Is(report.ErrNothingSelected)):
	case maker != nil:
		note(path, fmt.Sprintf("%s is output that the task %q has still to make%s", report.Quote(path), maker.Name, mayDiffer))
	case t.command != nil && lacksFiles(refusal):
		note(path, fmt.Sprintf("the files for %s may come from the command of the task %q%s", report.Quote(path), t.command.Name, mayDiffer))
	case (isEarly || t.command != nil) && dependsOnContents:
		note(path, "as things stand it would be refused: "+refusal.Cause)
	default:
		return false
	}
	return true
}

// makerOf returns a pending task whose destination overlaps a path, or a link on the way to it.
func (t *turn) makerOf(path string) *Task {
	if t.unmade != nil && t.unmade.path == path {
		return t.unmade.maker
	}
	way := findRoute(t.Job.FS, path)
	for _, earlier := range t.group.chosen {
		if t.pending[earlier] && way.overlaps(t.group.survey().sites[earlier].dest) {
			return earlier
		}
	}
	return nil
}

func lacksFiles(err error) bool {
	return errors.Is(err, report.ErrSourceMissing) || errors.Is(err, report.ErrNothingSelected)
}
