package watch

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// passReporter tells the caller of Watch what is new, and only that. Its state
// belongs to the full pass in progress.
type passReporter struct {
	job    *engine.Job
	onPass func(engine.Result, []engine.Change, error)
	// reportedErrors holds the errors that have been reported since the last success.
	reportedErrors map[string]bool
	// oldWarnings holds the warnings of the previous full pass, and newWarnings those of this one.
	oldWarnings, newWarnings map[report.Warning]bool
	lastResult               engine.Result
}

func (r *passReporter) warnOnce(warning report.Warning) {
	if r.newWarnings == nil {
		r.newWarnings = map[report.Warning]bool{}
	}
	isKnown := r.oldWarnings[warning] || r.newWarnings[warning]
	r.newWarnings[warning] = true
	if !isKnown && r.job.OnWarning != nil {
		r.job.OnWarning(warning)
	}
}

func (r *passReporter) rotateWarnings() { r.oldWarnings, r.newWarnings = r.newWarnings, nil }

// stillWaiting ends a full pass that was refused for want of a source that is waited for.
func (r *passReporter) stillWaiting(err error) {
	if refusal, ok := errors.AsType[*report.Refusal](err); ok {
		r.warnOnce(report.Warning{Kind: report.Waiting, Path: refusal.Path, Message: refusal.Cause + "; waiting for it"})
	}
	r.rotateWarnings()
}

func (r *passReporter) quickEnded(result engine.Result, changes []engine.Change) {
	if hasChanges(result) {
		r.onPass(result, changes, nil)
	}
}

// fullEnded reports a pass that has news. That a prompted one succeeded is news,
// and its changes are, unless they are an echo of the caller's own output.
func (r *passReporter) fullEnded(result engine.Result, changes *changeLog, err error, prompted bool) {
	r.rotateWarnings()
	isRepeat := result.DryRun && result == r.lastResult
	r.lastResult = result
	isNews := hasChanges(result) && !isRepeat && !changes.onlyOwnLogs()
	if err == nil {
		hasRecovered := r.reportedErrors != nil
		isNews = isNews || prompted || hasRecovered
		r.reportedErrors = nil
	}
	for _, key := range r.errorKeys(err) {
		if r.reportedErrors == nil {
			r.reportedErrors = map[string]bool{}
		}
		isNews = isNews || !r.reportedErrors[key]
		r.reportedErrors[key] = true
	}
	if isNews {
		r.onPass(result, changes.list, err)
	}
}

func hasChanges(r engine.Result) bool { return r.Changed || r.Metadata > 0 }

// errorKeys names what is wrong, in a way that stays the same from pass to pass.
func (r *passReporter) errorKeys(err error) (keys []string) {
	failures, _ := errors.AsType[report.Failures](err)
	if lone, isLone := err.(*fs.PathError); isLone { //nolint:errorlint // A refusal may wrap one, and is no failure.
		failures = report.Failures{lone}
	}
	// A build tool that cleans its output empties it, removes it and makes it
	// anew. That is one error, even if it fails a pass that is under way.
	failedForSource := len(failures) > 0 && slices.ContainsFunc(r.job.Sources.Sources, isMissing)
	if lacksSource(err) || failedForSource {
		return []string{"no source"}
	}
	if refusal, ok := errors.AsType[*report.Refusal](err); ok {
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
