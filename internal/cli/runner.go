package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/pkg/treesync"
)

// runner holds the flags that sync and run share, and starts the work that they ask for.
type runner struct {
	out *console

	dryRun, diff, check, interactive, strict bool
	force, noTrash                           bool
	explain                                  string

	watch, wait    bool
	debounce, poll *time.Duration
	jobs           *int

	verbose, quiet, json bool
}

// target is what a command works on: a task file, or a group of the one sync on its command line.
type target interface {
	Run(context.Context, treesync.GroupOptions) error
	Watch(context.Context, treesync.GroupOptions) error
	Explain(ctx context.Context, path string, options treesync.GroupOptions, found func(string, treesync.Explanation)) error
}

func (r *runner) declareFlags(command *cobra.Command, moreRunning func(*pflag.FlagSet)) {
	addFlagGroup(command, "Looking before you leap", func(set *pflag.FlagSet) {
		set.BoolVarP(&r.dryRun, "dry-run", "n", false, "list the changes, and make none")
		set.BoolVar(&r.diff, "diff", false, "a dry run that shows how text and modes change")
		set.BoolVar(&r.check, "check", false, "a dry run that exits 3 if anything has drifted")
		set.BoolVarP(&r.interactive, "interactive", "i", false, "list the changes, and ask before making them")
		set.BoolVar(&r.strict, "strict", false, "refuse to run if there is a hint or a warning")
		set.BoolVar(&r.force, "force", false, "run even if it looks like a mistake")
		set.BoolVar(&r.noTrash, "no-trash", false, "do not save files that treesync did not write")
		set.Var(textValue(&r.explain, "PATH"), "explain", "say why the destination's PATH changes or stays")
	})
	addFlagGroup(command, "Running", func(set *pflag.FlagSet) {
		set.BoolVarP(&r.watch, "watch", "w", false, "keep syncing as the sources change")
		set.BoolVar(&r.wait, "wait", false, "with --watch: wait for a missing or empty source")
		set.Var(durationValue(&r.debounce, "0s", "25ms", "200ms"), "debounce", fmt.Sprintf("wait this long after a change (default %v)", treesync.DefaultDebounce))
		set.Var(durationValue(&r.poll, "500ms", "2s"), "poll", "watch by polling, for network mounts")
		moreRunning(set)
		set.VarP(countValue(&r.jobs), "jobs", "j", "parallel workers (default: suits the machine)")
	})
	r.declareOutputFlags(command)
}

func (r *runner) declareOutputFlags(command *cobra.Command) {
	addFlagGroup(command, "Output", func(set *pflag.FlagSet) {
		set.BoolVarP(&r.verbose, "verbose", "v", false, "list the changes")
		set.BoolVarP(&r.quiet, "quiet", "q", false, "print only warnings and errors")
		set.BoolVar(&r.json, "json", false, "print each change and a summary as JSON lines")
	})
}

func (r *runner) checkFlags() error {
	explains := r.explain != ""
	saysHowToWatch := r.debounce != nil || r.poll != nil
	switch {
	case r.verbose && r.quiet:
		return errors.New("--verbose and --quiet contradict each other; drop one")
	case r.watch && (r.check || explains):
		return errors.New("--check and --explain look once; drop --watch")
	case r.check && explains:
		return errors.New("--check and --explain ask different things; drop one")
	case r.diff && explains:
		return errors.New("--diff and --explain ask different things; drop one")
	case r.interactive && r.watch:
		return errors.New("--interactive asks about one plan, and --watch makes many; drop one")
	case r.interactive && (r.isDryRun() || explains):
		return errors.New("--dry-run, --diff, --check and --explain change nothing, so there is nothing to ask; drop --interactive")
	case saysHowToWatch && !r.watch:
		return errors.New("--debounce and --poll say how to watch; add --watch")
	case r.wait && !r.watch:
		return errors.New("--wait says how to begin watching; add --watch")
	}
	return nil
}

func (r *runner) isDryRun() bool { return r.dryRun || r.diff || r.check }

// newSession takes the path of the task file, if there is one.
func (r *runner) newSession(ctx context.Context, path string) (*session, error) {
	r.out.showsAll = r.verbose
	return &session{runner: r, ctx: ctx, path: path, outputs: map[string]*taskOutput{}}, r.checkFlags()
}

// start does what the flags ask. The task names and the path are empty unless there is a task file.
func (r *runner) start(ctx context.Context, on target, names []string, path string) error {
	s, err := r.newSession(ctx, path)
	if err != nil {
		return err
	}
	defer s.endWarnings()
	options := s.options()
	options.Names = names
	if r.explain != "" {
		return on.Explain(ctx, r.explain, options, s.explained)
	}
	if r.watch {
		return on.Watch(ctx, options)
	}
	err = on.Run(ctx, options)
	if isExecError(err) && diedOfInterrupt(ctx) {
		return ctx.Err()
	}
	if isExecError(err) {
		return withAdvice(err, "it is owed, so the next run repeats it")
	}
	if err == nil && r.check && s.anyChanged {
		return errDrifted
	}
	return err
}

// listsChanges reports whether the text has a line for each change.
func (r *runner) listsChanges() bool { return !r.quiet && (r.verbose || r.isDryRun()) }

func (r *runner) printerFor(task string) printer {
	if r.json {
		return newJSONPrinter(r.out, task)
	}
	return &textPrinter{out: r.out, task: task, quiet: r.quiet, check: r.check, watching: r.watch, brief: !r.listsChanges()}
}

func isExecError(err error) bool {
	_, failed := errors.AsType[*treesync.ExecError](err)
	return failed
}
