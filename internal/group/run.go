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

// Run syncs the chosen tasks in order, and runs the command of each. It stops at the first
// error, which is a refusal between tasks or an [*Error].
func (g *Group) Run(ctx context.Context) error {
	if err := g.checkAll(ctx); err != nil {
		return err
	}
	defer g.tidy(ctx)
	return g.walk(ctx, func(t *queuedTask) error {
		result, err := t.sync(ctx)
		if t.mayExplain(err, t.note) {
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

// tidy prunes the trash after the last task, so that it delays none of them.
func (g *Group) tidy(ctx context.Context) {
	for _, t := range g.chosen {
		t.Job.Tidy(ctx)
	}
}

// sync runs the task once, and lets Confirm see the plan first if there is one to ask.
func (t *queuedTask) sync(ctx context.Context) (report.Result, error) {
	t.noteIfEarly()
	request := t.Job.Request()
	if t.Confirm != nil && !t.Job.DryRun {
		request.Confirm, request.Policy.Exact = t.Confirm, true
	}
	return t.Job.Sync(ctx, request)
}

// Explain calls found with what each chosen task would do with a path in its destination.
func (g *Group) Explain(ctx context.Context, path string, found func(task string, e report.Explanation)) error {
	return g.walk(ctx, func(t *queuedTask) error {
		t.noteIfEarly()
		explanation, hasChanges, err := t.Job.Explain(ctx, path)
		if t.mayExplain(err, t.note) {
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
	return g.walk(ctx, func(t *queuedTask) error {
		waits := wait || t.followsCommand
		request := engine.Request{Policy: engine.Policy{ReadOnly: true, Watching: true, NeedsFiles: waits}, Hints: t.Job.Strict, Jobs: t.Job.Jobs}
		result, err := t.Job.Sync(ctx, request)
		_, isRefused := errors.AsType[*report.Refusal](err)
		isAwaited := waits && lacksFiles(err)
		if isRefused && !isAwaited && !t.mayExplain(err, func(string, string) {}) {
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
	return g.walk(ctx, func(t *queuedTask) error {
		t.isPending = true
		if t.Job.Mistake == nil || t.Job.Allowed().Has(t.Job.Mistake.Allow) || t.Confirm != nil {
			return nil
		}
		return t.Job.Mistake.Overrulable(t.Job.Terms, t.Job.Mistake.Allow)
	})
}

// queuedTask is a task whose turn has come, with what the earlier ones have still to do for it.
type queuedTask struct {
	*Task
	group *Group
	// pending holds the earlier tasks whose changes are still to be made.
	pending map[*Task]bool
	// unmade, unless nil, is something that the task reads from one of them.
	unmade *madeInput
	// command, unless nil, is one of them that the task depends on, however
	// indirectly, and whose command may make anything.
	command *Task

	// hasChanged is set by a step that has changed the destination, or has run a command.
	hasChanged bool
	// isPending is set by a step that has still to, as in a dry run. A later task must
	// not be refused for lack of those changes.
	isPending bool
}

// walk gives each chosen task its turn: it checks that the task spares the others,
// and takes its step. The step's error comes back as an *Error.
func (g *Group) walk(ctx context.Context, step func(*queuedTask) error) error {
	isPending := map[*Task]bool{}
	// commandBefore has the queuedTask.command of each earlier task.
	commandBefore := map[*Task]*Task{}
	for _, task := range g.chosen {
		t := &queuedTask{Task: task, group: g, pending: isPending}
		for _, needed := range task.needs {
			t.command = cmp.Or(t.command, commandBefore[needed])
			if isPending[needed] && needed.hasCommand() {
				t.command = needed
			}
		}
		commandBefore[task] = t.command
		if err := t.guardOthers(ctx); err != nil {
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

// guardOthers checks the task against the others, and has its runs guarded.
func (t *queuedTask) guardOthers(ctx context.Context) error {
	g := t.group
	if len(g.tasks) == 1 {
		return nil
	}
	madeInputs := g.layout().byTask[t.Task].madeInputs
	if i := slices.IndexFunc(madeInputs, func(in madeInput) bool { return t.pending[in.maker] }); i >= 0 {
		t.unmade = &madeInputs[i]
	}
	// Once the earlier tasks have run, its sources may give what another task needs.
	isEarly := t.unmade != nil
	if g.isAccepted {
		return nil
	}
	t.Job.Others = func(ctx context.Context, log *report.Log) engine.Others {
		return &guard{ctx: ctx, group: g, task: t.Task, log: log, isEarly: isEarly}
	}
	return g.precheck(ctx, t.Task, isEarly)
}

// noteIfEarly says so if the task reads what an earlier one has still to make.
func (t *queuedTask) noteIfEarly() {
	if t.unmade != nil {
		t.note(t.unmade.path, fmt.Sprintf("the source %s is output that the task %q has still to make%s", report.Quote(t.unmade.path), t.unmade.maker.Name, mayDiffer))
	}
}

const mayDiffer = ", so a real run may differ"

// mayExplain reports whether an error may be gone once the pending changes are made. It
// then gives a note, unless noteIfEarly says all that there is to say.
func (t *queuedTask) mayExplain(err error, note func(path, message string)) bool {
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
func (t *queuedTask) makerOf(path string) *Task {
	if t.unmade != nil && t.unmade.path == path {
		return t.unmade.maker
	}
	way := findRoute(t.Job.FS, path)
	for _, earlier := range t.group.chosen {
		if t.pending[earlier] && way.overlaps(t.group.layout().byTask[earlier].dest) {
			return earlier
		}
	}
	return nil
}

// lacksFiles reports whether a refusal is for a source that is missing or empty.
func lacksFiles(err error) bool {
	return errors.Is(err, report.ErrSourceMissing) || errors.Is(err, report.ErrNothingSelected)
}
