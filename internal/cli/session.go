package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/work"
	"github.com/treesync/treesync/pkg/treesync"
)

// session holds the flags that the commands share, starts the work that they ask for,
// and shows what the library reports. The library calls its methods one at a time.
// The sync command is one task without a name.
type session struct {
	out *console
	ctx context.Context

	options                   treesync.GroupOptions
	check, interactive, watch bool
	quiet                     bool
	explain                   string
	// taskFile is empty unless the command is run.
	taskFile string
	// sharing has the tasks whose destination a later task has too.
	sharing map[string]bool

	// outputs is keyed by the task's name, and anyChanged is what --check asks.
	outputs    map[string]*taskOutput
	anyChanged bool
}

// taskOutput is what has been shown of one task.
type taskOutput struct {
	printer  printer
	progress progressBar
	messages messageLog
	// hadFullPass says that a watcher has reported one.
	hadFullPass bool
	// planShown says that the changes were listed before they were made.
	planShown bool
	// stoppedAtQuestion says that the run was interrupted there, and so changed nothing.
	stoppedAtQuestion bool
}

func (s *session) declareFlags(command *cobra.Command) {
	options := &s.options
	addFlagGroup(command, "Checks and safety", func(set *pflag.FlagSet) {
		set.BoolVarP(&options.DryRun, "dry-run", "n", false, "list the changes, and make none")
		set.BoolVar(&options.Diff, "diff", false, "a dry run that shows how text and modes change")
		set.BoolVar(&s.check, "check", false, "a dry run that exits 3 if anything has drifted")
		set.BoolVarP(&s.interactive, "interactive", "i", false, "list the changes, and ask before making them")
		set.BoolVar(&options.Strict, "strict", false, "refuse to run if there is a hint or a warning")
		set.BoolVar(&options.Force, "force", false, "let all likely mistakes through")
		set.Var(choicesValue(&options.Allow, "NAME", option.Allow), "allow", "let one likely mistake through; repeatable")
		set.BoolVar(&options.NoTrash, "no-trash", false, "save nothing for undo")
		set.Var(textValue(&s.explain, "PATH"), "explain", "say why the destination's PATH changes or stays")
	})
	addFlagGroup(command, "Running and output", func(set *pflag.FlagSet) {
		set.BoolVarP(&s.watch, "watch", "w", false, "keep syncing as the sources change")
		set.BoolVar(&options.Wait, "wait", false, "with --watch: wait for a missing or empty source")
		set.Var(parsed(&options.Debounce, "TIME", parseDuration, []string{"0s", "25ms", "200ms"}), "debounce",
			fmt.Sprintf("wait this long after a change (default %v)", treesync.DefaultDebounce))
		set.Var(parsed(&options.Poll, "TIME", parseDuration, []string{"500ms", "2s"}), "poll", "watch by polling, for network mounts")
		set.VarP(parsed(&options.Jobs, "N", parseCount, noChoices), "jobs", "j", "parallel workers (default: suits the machine)")
		s.declareOutputFlags(set)
	})
}

func (s *session) declareOutputFlags(set *pflag.FlagSet) {
	set.BoolVarP(&s.out.verbose, "verbose", "v", false, "list the changes")
	set.BoolVarP(&s.quiet, "quiet", "q", false, "print only warnings and errors")
	set.BoolVar(&s.out.json, "json", false, "print each change and a summary as JSON lines")
}

// checkFlags refuses flags that do not go together.
func (s *session) checkFlags(given *pflag.FlagSet) error {
	explains := s.explain != ""
	saysHowToWatch := given.Changed("debounce") || given.Changed("poll")
	switch {
	case s.out.verbose && s.quiet:
		return errors.New("--verbose and --quiet contradict each other; drop one")
	case s.watch && (s.check || explains):
		return errors.New("--check and --explain look once; drop --watch")
	case s.check && explains:
		return errors.New("--check and --explain ask different things; drop one")
	case s.options.Diff && explains:
		return errors.New("--diff and --explain ask different things; drop one")
	case s.interactive && s.watch:
		return errors.New("--interactive asks about one plan, and --watch makes many; drop one")
	case s.interactive && (s.options.DryRun || explains):
		return errors.New("--dry-run, --diff, --check and --explain change nothing, so there is nothing to ask; drop --interactive")
	case saysHowToWatch && !s.watch:
		return errors.New("--debounce and --poll say how to watch; add --watch")
	case s.options.Wait && !s.watch:
		return errors.New("--wait says how to begin watching; add --watch")
	}
	return nil
}

// begin completes the options, once the flags have been read.
func (s *session) begin(command *cobra.Command) error {
	s.ctx = command.Context()
	s.outputs = map[string]*taskOutput{}
	options := &s.options
	options.CacheDir, options.TrashDir = treesync.UserDirs()
	options.DryRun = options.DryRun || options.Diff || s.check
	options.Stdout = s.out.rawOut
	options.Stderr = s.out.rawErr
	options.OnWarning = s.warned
	options.OnSync = s.synced
	options.OnWatching = s.watching
	options.OnReload = s.reloaded
	if s.out.json {
		options.Stdout = s.out.rawErr
	}
	if options.Debounce == 0 && command.Flags().Changed("debounce") {
		options.Debounce = -1 // To the library, zero means the default.
	}
	namesChanges := s.watch && !s.quiet
	if s.listsChanges() || namesChanges || s.out.json {
		options.OnChange = s.changed
	}
	if s.out.showsProgress && !s.quiet {
		options.OnProgress = func(task string, progress treesync.Progress) { s.outputOf(task).progress.update(progress) }
	}
	if s.interactive {
		options.Confirm = s.confirm
	}
	if s.watch {
		options.OnSync = s.passEnded
	}
	return s.checkFlags(command.Flags())
}

// target is what a command works on: a task file, or a group of the one sync on its command line.
type target interface {
	Run(context.Context, treesync.GroupOptions) error
	Watch(context.Context, treesync.GroupOptions) error
	Explain(ctx context.Context, path string, options treesync.GroupOptions, found func(string, treesync.Explanation)) error
}

// start does what the flags ask.
func (s *session) start(command *cobra.Command, on target) error {
	if err := s.begin(command); err != nil {
		return err
	}
	defer func() {
		for _, task := range slices.Sorted(maps.Keys(s.outputs)) {
			s.outputs[task].messages.countHidden()
		}
	}()
	if s.explain != "" {
		return on.Explain(s.ctx, s.explain, s.options, s.explained)
	}
	if s.watch {
		return on.Watch(s.ctx, s.options)
	}
	err := on.Run(s.ctx, s.options)
	if inTask, ok := errors.AsType[*treesync.TaskError](err); ok && isExecError(err) && !s.isInterrupted() {
		inTask.Err = fmt.Errorf("%w; the next run repeats it", inTask.Err)
	}
	if err == nil && s.check && s.anyChanged {
		return errDrifted
	}
	return err
}

func isExecError(err error) bool {
	_, failed := errors.AsType[*treesync.ExecError](err)
	return failed
}

// isInterrupted is asked when a command has failed. A terminal sends Ctrl-C to the
// command too, whose end may be noticed a moment before our own signal is.
func (s *session) isInterrupted() bool { return work.Pause(s.ctx, 100*time.Millisecond) != nil }

// listsChanges reports whether the text has a line for each change.
func (s *session) listsChanges() bool { return !s.quiet && (s.out.verbose || s.options.DryRun) }

func (s *session) printerFor(task string) printer {
	if s.out.json {
		return jsonPrinter{out: s.out, task: task}
	}
	return &textPrinter{out: s.out, task: task, quiet: s.quiet, check: s.check, watching: s.watch, sharesDest: s.sharing[task], brief: !s.listsChanges()}
}

func (s *session) outputOf(task string) *taskOutput {
	if s.outputs[task] == nil {
		s.outputs[task] = &taskOutput{printer: s.printerFor(task), progress: progressBar{out: s.out}, messages: newMessageLog(s.out, task)}
	}
	return s.outputs[task]
}

func (s *session) changed(task string, change treesync.Change) {
	output := s.outputOf(task)
	if s.out.json || !output.planShown {
		output.printer.change(change)
	}
}

func (s *session) explained(task string, explanation treesync.Explanation) {
	s.outputOf(task).messages.countHidden()
	s.outputOf(task).printer.explanation(explanation)
}

func (s *session) warned(task string, warning treesync.Warning) {
	s.outputOf(task).messages.warn(warning)
}

// synced ends a single run of a task.
func (s *session) synced(task string, result treesync.Result, err error) {
	output := s.outputOf(task)
	output.messages.countHidden()
	s.anyChanged = s.anyChanged || result.Changed()
	// A run that was refused or stopped early must not call itself up to date.
	if err == nil || hasChanges(result) || result.Errors > 0 {
		output.printer.summary(result)
	}
	mayBeHalfDone := !s.options.DryRun && !output.stoppedAtQuestion
	if errors.Is(err, context.Canceled) && mayBeHalfDone {
		s.out.warn(task, "interrupted; run it again to finish")
	}
}

// hasChanges is Result.Changed, but a time counts too.
func hasChanges(result treesync.Result) bool { return result.Changed() || result.Metadata > 0 }

// tell writes what --quiet leaves out.
func (s *session) tell(task, message string) {
	if !s.quiet {
		s.out.warn(task, message)
	}
}

func (s *session) watching() { s.tell("", "watching for changes; Ctrl-C stops") }

// passEnded sums up a watcher's first pass, and then only those that change more than times.
func (s *session) passEnded(task string, result treesync.Result, err error) {
	output := s.outputOf(task)
	wasPlanned := err == nil || result.Errors > 0
	wasListed := hasChanges(result) && (s.listsChanges() || s.out.json)
	isFirst := wasPlanned && !output.hadFullPass
	output.messages.countHidden()
	if result.Changed() || wasListed || isFirst {
		output.printer.summary(result)
	}
	output.hadFullPass = output.hadFullPass || !result.Partial
	switch {
	case isExecError(err):
		if !s.isInterrupted() {
			s.out.warn(task, err.Error())
		}
	case err != nil:
		output.messages.fail(err)
	case !result.Partial && len(output.messages.errorsShown) > 0:
		clear(output.messages.errorsShown)
		s.tell(task, "in sync again")
	}
}

func (s *session) reloaded(err error) {
	if err != nil {
		s.out.reportError(err)
		s.out.warn("", "keeping the old tasks")
		return
	}
	clear(s.outputs)
	s.tell("", "reloaded "+s.taskFile)
}

// confirm lists a plan and asks whether to apply it, unless there is nothing to ask.
func (s *session) confirm(task string, plan *treesync.Plan) error {
	mistakes := plan.Mistakes()
	if !hasChanges(plan.Result()) && len(mistakes) == 0 {
		return nil
	}
	if err := s.showPlan(task, plan); err != nil {
		return fmt.Errorf("cannot list the changes, so none was made: %w", err)
	}
	for _, mistake := range mistakes {
		s.out.warn(task, "likely mistake: "+mistake.Error())
	}

	fmt.Fprint(s.out.rawErr, "Make these changes? [y/N] ")
	answer, err := untilCancelled(s.ctx, func() (string, error) { return readLine(os.Stdin) })
	wasEchoed := err == nil && term.IsTerminal(int(os.Stdin.Fd()))
	if !wasEchoed {
		fmt.Fprintln(s.out.rawErr)
	}
	// PowerShell puts a byte order mark into a pipe.
	word := strings.ToLower(strings.TrimSpace(strings.TrimPrefix(answer, "\ufeff")))
	switch {
	case s.ctx.Err() != nil:
		s.outputOf(task).stoppedAtQuestion = true
		s.out.warn(task, "interrupted; nothing was changed")
		return s.ctx.Err()
	case word == "y" || word == "yes":
		return nil
	case answer == "" && err != nil:
		return errors.New("standard input gave no answer, so nothing was changed; answer y, or drop --interactive")
	}
	return errors.New("the answer was not yes, so nothing was changed")
}

// showPlan writes for the person who is asked: even under --quiet, and under --json
// on standard error, so that the JSON says only what was done.
func (s *session) showPlan(task string, plan *treesync.Plan) error {
	s.outputOf(task).messages.countHidden()
	s.outputOf(task).planShown = true
	s.out.showBar("")
	out := s.out
	if s.out.json {
		out = newConsole(s.out.rawErr, s.out.rawErr)
	}
	printer := &textPrinter{out: out, task: task, asking: true}
	for change := range plan.Changes() {
		printer.change(change)
	}
	printer.summary(plan.Result())
	return out.flush()
}
