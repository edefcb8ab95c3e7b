package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/treesync"
)

// session runs tasks as the flags that sync and run share ask. The sync command
// is one task without a name.
type session struct {
	out *console
	// file and all, the tasks in it, are set under run; loneFile under sync.
	file     *taskSource
	all      []taskfile.Task
	loneFile string

	dryRun, check, verbose, quiet, json, watch bool
	explain                                    string
	jobs                                       *int
	debounce, poll                             *time.Duration
}

func (s *session) declareFlags(command *cobra.Command, moreRunning func(*pflag.FlagSet)) {
	addFlagGroup(command, "Looking before you leap", func(set *pflag.FlagSet) {
		set.BoolVarP(&s.dryRun, "dry-run", "n", false, "list the changes, and make none")
		set.BoolVar(&s.check, "check", false, "a dry run that exits 3 if anything has drifted")
		set.Var(textValue(&s.explain, "PATH"), "explain", "say why the destination's PATH changes or stays")
	})
	addFlagGroup(command, "Running", func(set *pflag.FlagSet) {
		set.BoolVarP(&s.watch, "watch", "w", false, "keep syncing as the sources change")
		set.Var(durationValue(&s.debounce, "0s", "25ms", "200ms"), "debounce", fmt.Sprintf("wait this long after a change (default %v)", treesync.DefaultDebounce))
		set.Var(durationValue(&s.poll, "500ms", "2s"), "poll", "watch by polling, for network mounts")
		moreRunning(set)
		set.VarP(countValue(&s.jobs), "jobs", "j", "parallel workers (default: suits the machine)")
	})
	addFlagGroup(command, "Output", func(set *pflag.FlagSet) {
		set.BoolVarP(&s.verbose, "verbose", "v", false, "list the changes")
		set.BoolVarP(&s.quiet, "quiet", "q", false, "print only warnings and errors")
		set.BoolVar(&s.json, "json", false, "print each change and a summary as JSON lines")
	})
}

func (s *session) checkFlags() error {
	switch {
	case s.verbose && s.quiet:
		return errors.New("--verbose and --quiet contradict each other; drop one")
	case s.watch && (s.check || s.explain != ""):
		return errors.New("--check and --explain look once; drop --watch")
	case s.check && s.explain != "":
		return errors.New("--check and --explain ask different things; drop one")
	case !s.watch && (s.debounce != nil || s.poll != nil):
		return errors.New("--debounce and --poll say how to watch; add --watch")
	}
	return nil
}

func (s *session) start(ctx context.Context, tasks []taskfile.Task) error {
	if err := s.checkFlags(); err != nil {
		return err
	}
	s.dryRun = s.dryRun || s.check
	if s.explain != "" {
		return s.explainAll(ctx, tasks)
	}
	if err := checkOverlaps(ctx, tasks, s.all); err != nil {
		return err
	}
	if s.watch {
		return s.watchAll(ctx, tasks)
	}
	return s.syncAll(ctx, tasks)
}

func (s *session) syncAll(ctx context.Context, tasks []taskfile.Task) error {
	var changing []taskfile.Task
	for i, task := range tasks {
		// The tasks so far may have made sources that the first check could not read.
		if len(changing) > 0 && !s.dryRun {
			if err := checkOverlaps(ctx, tasks[i:i+1], s.all); err != nil {
				return err
			}
		}
		source, maker := unmadeSource(task, changing)
		waits := s.dryRun && maker != ""
		if waits {
			s.noteUnmade(task, source, maker)
		}
		result, err := s.syncOne(ctx, task)
		if waits && lacksSource(err) {
			changing = append(changing, task)
			continue
		}
		if err != nil {
			return s.inContext(task, err)
		}
		if result.Changed() {
			changing = append(changing, task)
		}
	}
	if s.check && len(changing) > 0 {
		return errDrifted
	}
	return nil
}

// syncOne runs the task's command itself, so that the results are out before it starts.
func (s *session) syncOne(ctx context.Context, task taskfile.Task) (treesync.Result, error) {
	spec, printer := s.prepare(task)
	command := spec.Exec
	spec.Exec = treesync.Command{}
	result, err := treesync.Sync(ctx, spec)
	// A run that was refused or stopped early must not call itself up to date.
	if err == nil || result.Changed() || result.Metadata > 0 || result.Errors > 0 {
		printer.summary(result)
	}
	if errors.Is(err, context.Canceled) && !s.dryRun {
		s.out.warn(task.Name, "", "interrupted; run it again to finish")
	}
	if err != nil || !result.Changed() || s.dryRun {
		return result, err
	}
	if err := command.Run(ctx, spec.Dir); err != nil && !diedOfInterrupt(ctx) {
		return result, err
	}
	return result, ctx.Err()
}

func (s *session) explainAll(ctx context.Context, tasks []taskfile.Task) error {
	for i, task := range tasks {
		spec, printer := s.prepare(task)
		explanation, err := treesync.Explain(ctx, spec, s.explain)
		if source, maker := unmadeSource(task, tasks[:i]); maker != "" && lacksSource(err) {
			s.noteUnmade(task, source, maker)
			continue
		}
		if explanation.Verdict != "" {
			printer.explanation(explanation)
		}
		if err != nil {
			return s.inContext(task, err)
		}
	}
	return nil
}

func (s *session) noteUnmade(task taskfile.Task, source, maker string) {
	s.out.warn(task.Name, "note", fmt.Sprintf("the source %q is output that the task %q has still to make, so a real run may differ", source, maker))
}

// prepare connects a task to the flags and the output.
func (s *session) prepare(task taskfile.Task) (treesync.Spec, printer) {
	spec, printer := task.Spec, s.printerFor(task.Name)
	spec.DryRun, spec.Jobs = s.dryRun, *cmp.Or(s.jobs, new(0))
	if s.json || !s.quiet && (s.verbose || s.dryRun) {
		spec.OnChange = printer.change
	}
	spec.OnWarning = func(warning treesync.Warning) {
		label := "warning"
		if warning.Kind == treesync.WarnHint {
			label = "hint"
		}
		s.out.warn(task.Name, label, warning.Message)
	}
	if s.out.showsProgress && !s.quiet {
		spec.OnProgress = (&progressBar{out: s.out}).update
	}
	spec.Exec.Stdout, spec.Exec.Stderr = s.out.rawOut, s.out.rawErr
	if s.json {
		spec.Exec.Stdout = s.out.rawErr
	}
	return spec, printer
}

func (s *session) printerFor(task string) printer {
	if s.json {
		return newJSONPrinter(s.out, task)
	}
	return &textPrinter{out: s.out, task: task, quiet: s.quiet, check: s.check, stamped: s.watch}
}

// inContext words an error for the command that it arose in.
func (s *session) inContext(task taskfile.Task, err error) error {
	if task.Name == "" {
		return explainLoneFile(s.loneFile, err)
	}
	return &taskError{task: task.Name, err: err}
}

type taskError struct {
	task string
	err  error
}

func (e *taskError) Error() string { return e.err.Error() }
func (e *taskError) Unwrap() error { return e.err }

// unmadeSource finds a source of the task that overlaps the output of an earlier one.
func unmadeSource(task taskfile.Task, earlier []taskfile.Task) (source, maker string) {
	absolute := func(path string) string {
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(task.Spec.Dir, path))
		}
		return path
	}
	within := func(path, dir string) bool {
		below, err := filepath.Rel(absolute(dir), absolute(path))
		return err == nil && filepath.IsLocal(below)
	}
	for _, from := range task.Spec.From {
		for _, other := range earlier {
			if within(from.Path, other.Spec.Into) || within(other.Spec.Into, from.Path) {
				return from.Path, other.Name
			}
		}
	}
	return "", ""
}

func lacksSource(err error) bool {
	return errors.Is(err, treesync.ErrSourceMissing) || errors.Is(err, treesync.ErrNothingSelected)
}
