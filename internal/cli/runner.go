package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/treesync"
)

// runner runs tasks as the flags that sync and run share ask. The sync command
// is one task without a name.
type runner struct {
	out *console
	// file and all, the tasks in it, are set under run.
	file *taskSource
	all  []taskfile.Task

	strict, dryRun, check, verbose, quiet, json, watch bool
	explain                                            string
	jobs                                               *int
	debounce, poll                                     *time.Duration
}

func (r *runner) declareFlags(command *cobra.Command, moreRunning func(*pflag.FlagSet)) {
	addFlagGroup(command, "Looking before you leap", func(set *pflag.FlagSet) {
		set.BoolVarP(&r.dryRun, "dry-run", "n", false, "list the changes, and make none")
		set.BoolVar(&r.check, "check", false, "a dry run that exits 3 if anything has drifted")
		set.BoolVar(&r.strict, "strict", false, "refuse to run if there is a hint or a warning")
		set.Var(textValue(&r.explain, "PATH"), "explain", "say why the destination's PATH changes or stays")
	})
	addFlagGroup(command, "Running", func(set *pflag.FlagSet) {
		set.BoolVarP(&r.watch, "watch", "w", false, "keep syncing as the sources change")
		set.Var(durationValue(&r.debounce, "0s", "25ms", "200ms"), "debounce", fmt.Sprintf("wait this long after a change (default %v)", treesync.DefaultDebounce))
		set.Var(durationValue(&r.poll, "500ms", "2s"), "poll", "watch by polling, for network mounts")
		moreRunning(set)
		set.VarP(countValue(&r.jobs), "jobs", "j", "parallel workers (default: suits the machine)")
	})
	addFlagGroup(command, "Output", func(set *pflag.FlagSet) {
		set.BoolVarP(&r.verbose, "verbose", "v", false, "list the changes")
		set.BoolVarP(&r.quiet, "quiet", "q", false, "print only warnings and errors")
		set.BoolVar(&r.json, "json", false, "print each change and a summary as JSON lines")
	})
}

func (r *runner) checkFlags() error {
	switch {
	case r.verbose && r.quiet:
		return errors.New("--verbose and --quiet contradict each other; drop one")
	case r.watch && (r.check || r.explain != ""):
		return errors.New("--check and --explain look once; drop --watch")
	case r.check && r.explain != "":
		return errors.New("--check and --explain ask different things; drop one")
	case !r.watch && (r.debounce != nil || r.poll != nil):
		return errors.New("--debounce and --poll say how to watch; add --watch")
	}
	return nil
}

func (r *runner) start(ctx context.Context, tasks []taskfile.Task) error {
	if err := r.checkFlags(); err != nil {
		return err
	}
	r.dryRun = r.dryRun || r.check
	if r.explain != "" {
		return r.explainAll(ctx, tasks)
	}
	if err := checkOverlaps(ctx, tasks, r.all); err != nil {
		return err
	}
	if r.watch {
		return r.watchAll(ctx, tasks)
	}
	return r.syncAll(ctx, tasks)
}

func (r *runner) syncAll(ctx context.Context, tasks []taskfile.Task) error {
	var changing []taskfile.Task
	for i, task := range tasks {
		if err := r.checkInTurn(ctx, task, tasks[:i], len(changing) > 0); err != nil {
			return err
		}
		source, maker := unmadeSource(task, changing)
		waits := r.dryRun && maker != ""
		if waits {
			r.noteUnmade(task, source, maker)
		}
		result, err := r.syncOne(ctx, task)
		if waits && lacksSource(err) {
			changing = append(changing, task)
			continue
		}
		if err != nil {
			return r.inContext(task, err)
		}
		if result.Changed() {
			changing = append(changing, task)
		}
	}
	if r.check && len(changing) > 0 {
		return errDrifted
	}
	return nil
}

// syncOne runs the task's command itself, so that the results are out before it starts.
func (r *runner) syncOne(ctx context.Context, task taskfile.Task) (treesync.Result, error) {
	spec, printer := r.prepare(task)
	command := spec.Exec
	spec.Exec = treesync.Command{}
	result, err := treesync.Sync(ctx, spec)
	// A run that was refused or stopped early must not call itself up to date.
	if err == nil || result.Changed() || result.Metadata > 0 || result.Errors > 0 {
		printer.summary(result)
	}
	if errors.Is(err, context.Canceled) && !r.dryRun {
		r.out.warn(task.Name, "", "interrupted; run it again to finish")
	}
	if err != nil || !result.Changed() || r.dryRun {
		return result, err
	}
	if err := command.Run(ctx, spec.Dir); err != nil && !diedOfInterrupt(ctx) {
		return result, err
	}
	return result, ctx.Err()
}

func (r *runner) explainAll(ctx context.Context, tasks []taskfile.Task) error {
	for i, task := range tasks {
		spec, printer := r.prepare(task)
		explanation, err := treesync.Explain(ctx, spec, r.explain)
		if source, maker := unmadeSource(task, tasks[:i]); maker != "" && lacksSource(err) {
			r.noteUnmade(task, source, maker)
			continue
		}
		if explanation.Verdict != "" {
			printer.explanation(explanation)
		}
		if err != nil {
			return r.inContext(task, err)
		}
	}
	return nil
}

func (r *runner) noteUnmade(task taskfile.Task, source, maker string) {
	r.out.warn(task.Name, "note", fmt.Sprintf("the source %q is output that the task %q has still to make, so a real run may differ", source, maker))
}

// prepare connects a task to the flags and the output.
func (r *runner) prepare(task taskfile.Task) (treesync.Spec, printer) {
	spec, printer := task.Spec, r.printerFor(task.Name)
	spec.DryRun, spec.Jobs = r.dryRun, *cmp.Or(r.jobs, new(0))
	spec.Terms, spec.CacheDir, spec.Strict = treesync.TermsFlags, cacheDir(), r.strict
	if r.json || !r.quiet && (r.verbose || r.dryRun) {
		spec.OnChange = printer.change
	}
	spec.OnWarning = func(warning treesync.Warning) {
		label := "warning"
		if warning.Kind == treesync.WarnHint {
			label = "hint"
		}
		r.out.warn(task.Name, label, warning.Message)
	}
	if r.out.showsProgress && !r.quiet {
		spec.OnProgress = (&progressBar{out: r.out}).update
	}
	spec.Exec.Stdout, spec.Exec.Stderr = r.out.rawOut, r.out.rawErr
	if r.json {
		spec.Exec.Stdout = r.out.rawErr
	}
	return spec, printer
}

func (r *runner) printerFor(task string) printer {
	if r.json {
		return newJSONPrinter(r.out, task)
	}
	return &textPrinter{out: r.out, task: task, quiet: r.quiet, check: r.check, stamped: r.watch}
}

// inContext words an error for the command that it arose in.
func (r *runner) inContext(task taskfile.Task, err error) error {
	if task.Name == "" {
		return err
	}
	return &taskError{task: task.Name, err: err}
}

type taskError struct {
	task string
	err  error
}

func (e *taskError) Error() string { return e.err.Error() }
func (e *taskError) Unwrap() error { return e.err }

func lacksSource(err error) bool {
	return errors.Is(err, treesync.ErrSourceMissing) || errors.Is(err, treesync.ErrNothingSelected)
}
