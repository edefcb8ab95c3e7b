package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/treesync/treesync/pkg/treesync"
)

// session shows what the library reports while a command runs. The library calls
// its methods one at a time. The sync command is one task without a name.
type session struct {
	*runner
	ctx context.Context
	// path is the task file's.
	path       string
	outputs    map[string]*taskOutput
	anyChanged bool
}

// taskOutput is what has been shown of one task.
type taskOutput struct {
	printer  printer
	progress progressBar
	errors   errorLog
	warnings floodGate
	// hadFullPass says that a watcher has reported one.
	hadFullPass bool
	// planShown says that the changes were listed before they were made.
	planShown bool
	// heldBack says that the run was interrupted at a question.
	heldBack bool
}

func (s *session) outputOf(task string) *taskOutput {
	if s.outputs[task] == nil {
		s.outputs[task] = &taskOutput{
			printer:  s.printerFor(task),
			progress: progressBar{out: s.out},
			errors:   errorLog{out: s.out},
			warnings: floodGate{out: s.out, task: task},
		}
	}
	return s.outputs[task]
}

func (s *session) options() treesync.GroupOptions {
	options := treesync.GroupOptions{
		CacheDir:   cacheDir(),
		TrashDir:   trashDir(),
		NoTrash:    s.noTrash,
		DryRun:     s.isDryRun(),
		Diff:       s.diff,
		Strict:     s.strict,
		Force:      s.force,
		Stdout:     s.out.rawOut,
		Stderr:     s.out.rawErr,
		OnWarning:  s.warned,
		OnSync:     s.synced,
		Wait:       s.wait,
		OnWatching: s.watching,
		OnReload:   s.reloaded,
	}
	if s.json {
		options.Stdout = s.out.rawErr
	}
	if s.jobs != nil {
		options.Jobs = *s.jobs
	}
	if s.poll != nil {
		options.Poll = *s.poll
	}
	if s.debounce != nil {
		options.Debounce = cmp.Or(*s.debounce, -1) // To the library, zero means the default.
	}
	namesChanges := s.watch && !s.quiet
	if s.listsChanges() || namesChanges || s.json {
		options.OnChange = s.changed
	}
	if s.out.showsProgress && !s.quiet {
		options.OnProgress = s.progressed
	}
	if s.interactive {
		options.Confirm = s.confirm
	}
	if s.watch {
		options.OnSync = s.passEnded
	}
	return options
}

func (s *session) changed(task string, change treesync.Change) {
	output := s.outputOf(task)
	if s.json || !output.planShown {
		output.printer.change(change)
	}
}

func (s *session) progressed(task string, progress treesync.Progress) {
	s.outputOf(task).progress.update(progress)
}

func (s *session) explained(task string, explanation treesync.Explanation) {
	s.outputOf(task).warnings.end()
	s.outputOf(task).printer.explanation(explanation)
}

func (s *session) warned(task string, warning treesync.Warning) {
	label := "warning"
	switch warning.Kind {
	case treesync.WarnHint:
		label = "hint"
	case treesync.WarnNote:
		label = "note"
	}
	s.outputOf(task).warnings.write(label, warning.Message, warning.Message)
}

// endWarnings counts the warnings that were hidden, where no summary has done so.
func (s *session) endWarnings() {
	for _, task := range slices.Sorted(maps.Keys(s.outputs)) {
		s.outputs[task].warnings.end()
	}
}

// noteIfHeldBack is called after a wait that precedes the first write.
func (s *session) noteIfHeldBack(task string) {
	if s.ctx.Err() != nil {
		s.outputOf(task).heldBack = true
		s.out.warn(task, "", "interrupted; nothing was changed")
	}
}

// synced ends a single run of a task.
func (s *session) synced(task string, result treesync.Result, err error) {
	output := s.outputOf(task)
	output.warnings.end()
	s.anyChanged = s.anyChanged || result.Changed()
	// A run that was refused or stopped early must not call itself up to date.
	if err == nil || hasChanges(result) || result.Errors > 0 {
		output.printer.summary(result)
	}
	mayBeHalfDone := !s.isDryRun() && !output.heldBack
	if errors.Is(err, context.Canceled) && mayBeHalfDone {
		s.out.warn(task, "", "interrupted; run it again to finish")
	}
}

func hasChanges(result treesync.Result) bool { return result.Changed() || result.Metadata > 0 }
