package watch

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/source"
)

// passReporter tells the caller of Watch what is new, and only that.
type passReporter struct {
	job    *engine.Job
	onPass func(engine.Result, []engine.Change, error)
	// troubles holds the errors that have been reported since the last success.
	troubles map[string]bool
	// warned and warning hold the warnings of the previous full pass and of this one.
	warned, warning map[report.Warning]bool
	lastDryRun      engine.Result
}

// warnOnce is called by one full pass at a time.
func (n *passReporter) warnOnce(warning report.Warning) {
	if n.warning == nil {
		n.warning = map[report.Warning]bool{}
	}
	if n.warning[warning] = true; !n.warned[warning] && n.job.OnWarning != nil {
		n.job.OnWarning(warning)
	}
}

func (n *passReporter) quickEnded(result engine.Result, changes []engine.Change) {
	if hasChanges(result) {
		n.onPass(result, changes, nil)
	}
}

func (n *passReporter) fullEnded(result engine.Result, changes []engine.Change, err error, prompted bool) {
	n.warned, n.warning = n.warning, nil
	isNews := hasChanges(result) && (!result.DryRun || result != n.lastDryRun)
	if n.lastDryRun = result; err == nil {
		isNews, n.troubles = isNews || prompted || n.troubles != nil, nil
	}
	for _, trouble := range n.troublesIn(err) {
		if n.troubles == nil {
			n.troubles = map[string]bool{}
		}
		isNews, n.troubles[trouble] = isNews || !n.troubles[trouble], true
	}
	if isNews {
		n.onPass(result, changes, err)
	}
}

func (n *passReporter) execEnded(err error) {
	if _, failed := errors.AsType[*shell.Error](err); failed {
		n.onPass(engine.Result{}, nil, err)
	}
}

func hasChanges(r engine.Result) bool { return r.Changed || r.Metadata > 0 }

// troublesIn names what is wrong, in a way that stays the same from pass to pass.
func (n *passReporter) troublesIn(err error) (troubles []string) {
	refusal, refused := errors.AsType[*report.Refusal](err)
	failures, failed := errors.AsType[report.Failures](err)
	if lone, isLone := err.(*fs.PathError); isLone { //nolint:errorlint // A refusal may wrap one, and is no failure.
		failures, failed = report.Failures{lone}, true
	}
	switch {
	// A build tool that cleans its output empties it, removes it and makes it
	// anew. That is one trouble, even if it fails a pass that is under way.
	case errors.Is(err, report.ErrSourceMissing), errors.Is(err, report.ErrNothingSelected),
		failed && slices.ContainsFunc(n.job.Sources.Sources, isMissing):
		return []string{"no source"}
	case refused:
		return []string{refusal.Reason.Error() + refusal.Path}
	case failed:
		for _, failure := range failures {
			troubles = append(troubles, failure.Error())
		}
	}
	return troubles
}

func isMissing(from *source.Source) bool {
	at, err := from.Locate()
	return at == nil && err == nil && !from.Optional
}
