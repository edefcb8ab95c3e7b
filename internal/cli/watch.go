package cli

import (
	"github.com/treesync/treesync/pkg/treesync"
)

// This file is the part of a session that reports on a watch.

func (s *session) watching() {
	if !s.quiet {
		s.out.warn("", "", "watching for changes; Ctrl-C stops")
	}
}

// passEnded sums up the first pass, and then only those that change more than times.
func (s *session) passEnded(task string, result treesync.Result, err error) {
	output := s.outputOf(task)
	wasPlanned := err == nil || result.Errors > 0
	wasListed := hasChanges(result) && (s.listsChanges() || s.json)
	isFirst := wasPlanned && !output.hadFullPass
	output.warnings.end()
	if result.Changed() || wasListed || isFirst {
		output.printer.summary(result)
	}
	output.hadFullPass = output.hadFullPass || !result.Partial

	switch {
	case isExecError(err):
		if !diedOfInterrupt(s.ctx) {
			s.out.reportError(&treesync.TaskError{Task: task, Err: err})
		}
	case err != nil:
		output.errors.report(&treesync.TaskError{Task: task, Err: err})
	case !result.Partial:
		hadErrors := output.errors.clear()
		if hadErrors && !s.quiet {
			s.out.warn(task, "", "in sync again")
		}
	}
}

func (s *session) reloaded(err error) {
	if err != nil {
		s.out.reportError(err)
		s.out.warn("", "", "keeping the old tasks")
		return
	}
	clear(s.outputs)
	if !s.quiet {
		s.out.warn("", "", "reloaded "+s.path)
	}
}
