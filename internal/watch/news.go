package watch

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/source"
)

// This file reports passes, and leaves out what an earlier one has said.

// reported is what the user has been told.
type reported struct {
	// errors has the keys of those that were reported since the last success.
	errors map[string]bool
	// warnings has those of the current full pass, and oldWarnings those of the one before.
	warnings, oldWarnings map[report.Warning]bool
	// result is that of the last full pass.
	result report.Result
}

func newReported() reported {
	return reported{errors: map[string]bool{}, warnings: map[report.Warning]bool{}, oldWarnings: map[report.Warning]bool{}}
}

// endPass follows each full pass. Only one that ran to its end shows which warnings no longer hold.
func (r *reported) endPass(ranToItsEnd bool) {
	if ranToItsEnd {
		clear(r.oldWarnings)
	}
	maps.Copy(r.oldWarnings, r.warnings)
	clear(r.warnings)
}

func (s *jobSyncer) warn(warning report.Warning) { s.job.Warn(warning) }

// warnOnce leaves out a warning that this full pass, or the one before, has given.
func (s *jobSyncer) warnOnce(warning report.Warning) {
	if !s.reported.oldWarnings[warning] && !s.reported.warnings[warning] {
		s.warn(warning)
	}
	s.reported.warnings[warning] = true
}

// reportWaiting turns the refusal of a source that is missing or empty into a warning.
func (s *jobSyncer) reportWaiting(refusal *report.Refusal) {
	s.warnOnce(report.Warning{Kind: report.Waiting, Path: refusal.Path, Message: refusal.Cause + "; waiting for it"})
	if s.stage != firstPass {
		return
	}
	s.stage = awaitingSource
	if s.OnWaiting != nil {
		s.OnWaiting()
	}
}

// reportPartial reports the changes of a pass that a full one is to follow, and no error.
func (s *jobSyncer) reportPartial(p *pass) {
	if p.hasChanges() {
		p.result.Errors, p.result.Partial = 0, true
		s.OnPass(p.result, p.changes, nil)
	}
}

// reportFull reports a pass that changed more than our own log, that met a new error,
// or that succeeded when it was prompted or after an error.
func (s *jobSyncer) reportFull(p *pass, isPrompted bool) {
	isRepeat := p.result.DryRun && p.result == s.reported.result
	s.reported.result = p.result
	onlyOwnLogs := p.toOwnLog && p.cause == "" && !p.toEditorFile && !p.toTime
	isNews := p.hasChanges() && !isRepeat && !onlyOwnLogs
	if p.err == nil {
		isNews = isNews || isPrompted || len(s.reported.errors) > 0
		clear(s.reported.errors)
	}
	for _, key := range s.errorKeys(p) {
		isNews = isNews || !s.reported.errors[key]
		s.reported.errors[key] = true
	}
	if isNews {
		s.OnPass(p.result, p.changes, p.err)
	}
}

// errorKeys names what is wrong, in a way that stays the same from pass to pass.
func (s *jobSyncer) errorKeys(p *pass) (keys []string) {
	var failures []*fs.PathError
	if failed, ok := errors.AsType[*report.FailureError](p.err); ok {
		failures = failed.Failures
	}
	// A build tool that cleans its output empties it, removes it and makes it
	// anew. That is one error, even if it fails a pass that is under way.
	failedForSource := len(failures) > 0 && slices.ContainsFunc(s.job.Sources.Sources, isMissing)
	if p.lacksSource || failedForSource {
		return []string{"no source"}
	}
	if refusal, ok := errors.AsType[*report.Refusal](p.err); ok {
		return []string{refusal.Reason.Error() + refusal.Path}
	}
	for _, failure := range failures {
		keys = append(keys, failure.Error())
	}
	return keys
}

func isMissing(from *source.Source) bool {
	at, err := from.Locate()
	return at == nil && err == nil && !from.Optional
}

// reportCommand reports a command that failed, and not one that was stopped.
func (s *jobSyncer) reportCommand(err error) {
	if _, hasFailed := errors.AsType[*shell.Error](err); hasFailed {
		s.OnPass(report.Result{}, nil, err)
	}
}
