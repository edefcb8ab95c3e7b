package watch

import (
	"context"
	"errors"
	"iter"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/watch/notify"
)

const (
	// maxQuickSize is the largest file that a quick pass reads, so that one that is still
	// growing is not copied over and over.
	maxQuickSize = 8 << 20
	// pollDeleteDelay is how long a polled pass waits before it deletes.
	pollDeleteDelay = 200 * time.Millisecond
)

// quickRequest asks for some entries to be created or updated.
type quickRequest struct {
	// paths are in the destination.
	paths []string
	// hasNewRules says that an ignore file, or Git's index, may have changed since the last full pass.
	hasNewRules bool
}

// fullRequest says why a full pass runs.
type fullRequest struct {
	// isPrompted says that it is neither a poll nor a retry.
	isPrompted bool
	// isIdle says that it is one of those, and that the last changed nothing either.
	isIdle bool
	// isRoutine says that quick passes have left it nothing to do.
	isRoutine bool
	// isInterruptible says that a save may cancel it until onPlanned, which may be nil, is called.
	isInterruptible bool
	onPlanned       func()
	// delaysDeletes is set where no event would tell that a source is being removed.
	delaysDeletes bool
	// mayStopServer says that a file in use is no news yet: the server will be stopped for it.
	mayStopServer bool
	// mayDeleteMany is asked if the pass would delete much, or lacks a source. If it says no, the pass is put off.
	mayDeleteMany func(planned report.Result) bool
}

// outcome is how a pass ended.
type outcome struct {
	status status
	// changed says that the command should run for it. cause, if known, names the first file why.
	changed bool
	cause   string
	// lacksSource says that it found a source missing or empty.
	lacksSource bool
	// metFileInUse says that an entry failed because some program has it open or runs it.
	metFileInUse bool
	// fatal is the refusal of a first pass, which ends the watch.
	fatal error
}

type status uint8

const (
	succeeded status = iota
	// incomplete means that the pass left something to a later one.
	incomplete
	// failed means that some entries did.
	failed
	// refused means that the pass did not get past its check, for whatever reason.
	refused
	// putOff means that it did and said nothing, since a build may be refilling a source.
	putOff
	cancelled
)

// stage is how far a watch has come. It only moves down this list.
type stage uint8

const (
	// firstPass: a refusal ends the watch.
	firstPass stage = iota
	// awaitingSource: under Config.Wait, a source was missing or empty.
	awaitingSource
	// ready: a full pass has been reported.
	ready
	// synced: a full pass has succeeded, so Config.Wait has no more effect.
	synced
)

// jobSyncer runs the passes that the watcher asks for, and reports what is new about them.
type jobSyncer struct {
	Config
	job    *engine.Job
	system notify.System
	logs   notify.Logs

	stage stage
	// justCopied counts the files that quick passes have created since a full one was applied.
	justCopied int
	// hasHinted says that a full pass has passed its check, and so has given the hints.
	hasHinted bool
	reported  reported
	// pruning waits for what startPruning has started.
	pruning   sync.WaitGroup
	isPruning atomic.Bool
	gitLists  source.GitLists
}

// pass is a run that has ended, and what is needed to report it.
type pass struct {
	outcome
	result report.Result
	// changes is nil if the run ended before it was applied.
	changes iter.Seq[report.Change]
	err     error
	// Each of these says that there was such a change, which is no reason to run the command.
	toOwnLog, toEditorFile, toTime bool
}

// quick keeps quiet about warnings and errors: the full pass will meet them too.
func (s *jobSyncer) quick(ctx context.Context, asked quickRequest) outcome {
	if asked.hasNewRules {
		s.gitLists.Forget()
	}
	scope := pathtree.Entries(asked.paths...)
	p := s.sync(ctx, engine.Request{
		Scope:  scope,
		Policy: engine.Policy{Limits: plan.Limits{NoRemovals: true, MaxFileSize: maxQuickSize}, NoWaiting: true},
		Jobs:   s.job.Jobs,
	})
	s.justCopied += p.createdFiles()
	s.reportPartial(p)
	return p.outcome
}

func (s *jobSyncer) full(ctx context.Context, asked fullRequest) outcome {
	request, wasAsked := s.engineRequest(asked), false
	request.MayDeleteMany = func(planned report.Result) bool {
		wasAsked = true
		return asked.mayDeleteMany(planned)
	}
	p := s.sync(ctx, request)
	refusal, isRefusal := errors.AsType[*report.Refusal](p.err)
	switch {
	case errors.Is(p.err, engine.ErrPutOff):
		p.status = putOff
	case isRefusal && p.lacksSource && s.awaitsSources():
		s.reportWaiting(refusal)
	case isRefusal && s.stage == firstPass:
		p.fatal = p.err
	case p.err != nil && ctx.Err() != nil:
		p.status = cancelled
		if asked.isRoutine {
			s.reportPartial(p)
		}
	case p.lacksSource && s.stage == synced && !wasAsked && !asked.mayDeleteMany(report.Result{Errors: 1}):
		p.status = putOff // A build has removed its folder, or emptied one that had few files.
	case p.metFileInUse && asked.mayStopServer:
		s.reportPartial(p)
	default:
		// The first pass after a wait is reported like any first pass.
		s.reportFull(p, asked.isPrompted || s.stage < ready || s.awaitsSources())
		s.hasHinted = s.hasHinted || !isRefusal
		s.advanceAfter(p)
	}
	if p.changes != nil && p.status != cancelled {
		s.justCopied = 0
	}
	s.reported.endPass(p.status != putOff && p.status != cancelled)
	return p.outcome
}

func (s *jobSyncer) awaitsSources() bool { return s.Wait && s.stage != synced }

func (s *jobSyncer) engineRequest(asked fullRequest) engine.Request {
	request := s.job.Request()
	request.Policy.NeedsFiles = s.awaitsSources()
	request.Policy.NoLeases = asked.isIdle
	request.Hints = request.Hints && (!s.hasHinted || s.job.Strict)
	request.OnWarning = s.warnOnce
	request.JustCopied = s.justCopied
	request.OnPlanned = asked.onPlanned
	if asked.delaysDeletes {
		request.Policy.DeleteDelay = pollDeleteDelay
	}
	if asked.isRoutine {
		request.Jobs = 1 // Use one worker, so that a background check takes at most a tenth of a core.
	}
	return request
}

// advanceAfter moves the stage on, after a full pass that has been reported.
func (s *jobSyncer) advanceAfter(p *pass) {
	if s.stage < ready {
		s.stage = ready
		if s.OnReady != nil {
			s.OnReady()
		}
	}
	if p.err == nil {
		s.stage = synced
	}
}

// sync runs one pass of either kind, and says how it ended.
func (s *jobSyncer) sync(ctx context.Context, request engine.Request) *pass {
	p := &pass{}
	request.Policy.Repeats = true
	request.Policy.Watching = true
	request.Policy.HoldsBackNearMisses = s.stage != firstPass
	request.GitLists = &s.gitLists
	request.OnFinished = func(run *engine.Run) {
		p.changes = run.Changes()
		p.findCause(run, s.logs)
	}
	p.result, p.err = s.job.Sync(ctx, request)

	isNoise := p.cause == "" && (p.toOwnLog || p.toEditorFile)
	p.changed = p.result.Changed() && !p.result.DryRun && !isNoise
	p.lacksSource = errors.Is(p.err, report.ErrSourceMissing) || errors.Is(p.err, report.ErrNothingSelected)
	failure, isFailure := errors.AsType[*report.FailureError](p.err)
	switch {
	case isFailure && p.changes != nil:
		p.status = failed
		p.metFileInUse = slices.ContainsFunc(failure.Failures, isInUse)
	case p.err != nil:
		p.status = refused
	case p.result.Postponed > 0:
		p.status = incomplete
	}
	return p
}

// findCause stops at the first change that is a reason to run the command.
func (p *pass) findCause(run *engine.Run, logs notify.Logs) {
	for change, from := range run.ChangesWithSources() {
		diskPath := from.DiskPath()
		switch {
		case logs.Has(diskPath):
			p.toOwnLog = true
		case change.TimeOnly:
			p.toTime = true
		case change.Type != report.TypeDir && editorFile.MatchString(path.Base(change.Path)):
			p.toEditorFile = true
		case diskPath != "":
			p.cause = from.Label()
			return
		default:
			p.cause = change.Path
			return
		}
	}
}

func (p *pass) createdFiles() (n int) {
	if p.changes == nil {
		return 0
	}
	for change := range p.changes {
		if change.Op == report.OpCreate && change.Type != report.TypeDir {
			n++
		}
	}
	return n
}

// hasChanges counts times too.
func (p *pass) hasChanges() bool { return p.result.Changed() || p.result.Metadata > 0 }

func (s *jobSyncer) startPruning(ctx context.Context) {
	if s.isPruning.Swap(true) {
		return
	}
	s.pruning.Go(func() {
		defer s.isPruning.Store(false)
		s.job.Tidy(ctx)
	})
}

func (s *jobSyncer) prepareCommand(ctx context.Context) (run func() error, isPrepared bool) {
	isSkipped := s.Resumes && !s.job.Restart && s.job.CommandIsDone()
	s.Resumes = false
	if isSkipped {
		return func() error { return nil }, true
	}
	runOnce, err := s.job.PrepareCommand(ctx)
	if err != nil {
		s.reportCommand(err)
		return nil, false
	}
	return func() error {
		err := runOnce(ctx)
		s.reportCommand(err)
		return err
	}, true
}
