package watch

import (
	"context"
	"errors"
	"time"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// maxQuickSize is the largest file that a quick pass reads, so that a small save
// never queues behind a large one.
const maxQuickSize = 8 << 20

// syncer is the engine, as a watcher sees it.
type syncer interface {
	// sources finds the sources as they are now.
	sources(ctx context.Context) (*source.Tree, error)
	// describeRoots returns a text that differs whenever sources would.
	describeRoots() string
	// quick creates and updates some paths, possibly while full runs.
	quick(ctx context.Context, scope pathtree.Tree) outcome
	full(ctx context.Context, request fullRequest) outcome
	warnOfPolling(reason string)
}

// fullRequest is how the watcher takes part in a full pass.
type fullRequest struct {
	// routine says that quick passes have left it nothing to do.
	routine bool
	// unprompted says that no event has come since the last one.
	unprompted bool
	// onChecked is called once the plan has passed, before the first write.
	onChecked func()
	// deleteDelay is how long to wait before deleting, in case a source is being removed.
	deleteDelay time.Duration
	// tryDefer is asked about each deletion, and may leave it to the next pass.
	tryDefer func(path string) bool
}

// outcome is how a pass ended.
type outcome struct {
	status status
	// wrote says that it changed anything, and changed that the command should run for it.
	wrote, changed bool
	// lacksSource says that it was refused because a source is missing or empty.
	lacksSource bool
}

type status uint8

const (
	succeeded status = iota
	// incomplete means that the pass left something to a later one.
	incomplete
	failed
	// refused holds the destination: no quick pass runs until a full one passes its check.
	refused
	cancelled
	// fatal ends the watch.
	fatal
)

// jobSyncer runs the passes that the watcher asks for.
type jobSyncer struct {
	job      *engine.Job
	reporter passReporter
	logs     ownLogs

	// The rest belongs to the full pass in progress.
	fullPasses int
	// checked says that some plan has passed, so the hints have been given.
	checked bool
	// waiting says that a source may still be missing or empty.
	waiting      bool
	firstRefusal error
	// Each of these is nil once it has been called.
	onReady, onWaiting func()
}

func callOnce(callback *func()) {
	if call := *callback; call != nil {
		*callback = nil
		call()
	}
}

func (s *jobSyncer) sources(ctx context.Context) (*source.Tree, error) { return s.job.OpenSources(ctx) }

func (s *jobSyncer) describeRoots() string { return describeRoots(s.job) }

// quick keeps quiet about warnings and errors: the full pass will meet them too.
func (s *jobSyncer) quick(ctx context.Context, scope pathtree.Tree) outcome {
	request, changes := s.newRequest()
	request.Scope = scope
	request.Policy.Limits = plan.Limits{NoRemovals: true, MaxFileSize: maxQuickSize}
	request.Policy.NoWaiting = true
	request.Hints, request.OnWarning, request.OnProgress = false, nil, nil

	result, err := s.job.Sync(ctx, request)
	result.Errors = 0
	s.reporter.quickEnded(result, changes.list)
	return outcomeOf(request, result, changes, err)
}

func (s *jobSyncer) full(ctx context.Context, asked fullRequest) outcome {
	isFirst := s.fullPasses == 0
	s.fullPasses++
	request, changes := s.newRequest()
	request.Policy.Watch.Spare = asked.tryDefer
	request.Policy.DeleteDelay = asked.deleteDelay
	request.Policy.NeedsFiles = s.waiting
	request.Hints = request.Hints && (!s.checked || s.job.Strict)
	request.OnWarning, request.OnChecked = s.reporter.warnOnce, asked.onChecked
	if asked.routine {
		request.Jobs = 1 // Its share of the time is then its share of one core.
	}

	result, err := s.job.Sync(ctx, request)
	ended := outcomeOf(request, result, changes, err)
	isAwaited := s.waiting && ended.lacksSource
	switch {
	case ended.status == refused && isFirst && !isAwaited:
		s.firstRefusal = err
		return outcome{status: fatal}
	case ctx.Err() != nil:
		return outcome{status: cancelled}
	case isAwaited:
		s.reporter.stillWaiting(err)
		callOnce(&s.onWaiting)
		return ended
	}
	if ended.status != refused {
		s.checked = true
	}
	if err == nil {
		s.waiting = false
	}
	// The first pass after a wait is reported like any first pass.
	prompted := !asked.unprompted || request.Policy.NeedsFiles
	s.reporter.fullEnded(result, changes, err, prompted)
	s.onWaiting = nil
	callOnce(&s.onReady)
	return ended
}

// newRequest collects the changes, so that those of two passes are not reported mixed.
func (s *jobSyncer) newRequest() (engine.Request, *changeLog) {
	request := s.job.Request()
	changes := &changeLog{keepsList: request.OnChange != nil, logs: s.logs}
	request.OnChange = changes.add
	request.Policy.Watch = &apply.Watch{}
	return request, changes
}

func outcomeOf(request engine.Request, result engine.Result, changes *changeLog, err error) outcome {
	ended := outcome{
		wrote:       hasChanges(result) && !result.DryRun,
		lacksSource: lacksSource(err),
		changed:     result.Changed && !result.DryRun && !changes.onlyNoise(),
	}
	_, isRefusal := errors.AsType[*report.Refusal](err)
	switch {
	case isRefusal:
		ended.status = refused
	case err != nil:
		ended.status = failed
	case result.Postponed > 0 || request.Policy.Watch.StillChanging.Load():
		ended.status = incomplete
	}
	return ended
}

func lacksSource(err error) bool {
	return errors.Is(err, report.ErrSourceMissing) || errors.Is(err, report.ErrNothingSelected)
}

func (s *jobSyncer) warnOfPolling(reason string) {
	if s.job.OnWarning != nil {
		s.job.OnWarning(report.Warning{Kind: report.Polling, Message: reason + "; polling instead"})
	}
}
