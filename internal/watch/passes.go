package watch

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/watch/notify"
)

// maxQuickSize is the largest file that a quick pass reads, so that one that is still
// growing is not copied over and over.
const maxQuickSize = 8 << 20

// syncer is the engine, as a watcher sees it.
type syncer interface {
	// track watches the sources as they are now. It returns nil if they cannot be opened.
	track(ctx context.Context) (tracker, error)
	// rootsFingerprint changes whenever they must be tracked anew.
	rootsFingerprint() record.Hash
	// destFingerprint changes when the destination is replaced.
	destFingerprint() (_ record.Hash, isMissing bool)
	// quick creates and updates some paths.
	quick(ctx context.Context, scope pathtree.Tree) outcome
	full(ctx context.Context, request fullRequest) outcome
	warnOfPolling(cause error)
}

type fullRequest struct {
	// prompted says that it is neither a poll nor a retry.
	prompted bool
	// routine says that quick passes have left it nothing to do.
	routine bool
	// deleteDelay is how long to wait before deleting, in case a source is being removed.
	deleteDelay time.Duration
}

type outcome struct {
	status status
	// changed says that the command should run for it. cause, if known, names the first file why.
	changed bool
	cause   string
	// lacksSource says that it was refused because a source is missing or empty.
	lacksSource bool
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
	cancelled
)

// jobSyncer runs the passes that the watcher asks for, and reports what is new about them.
type jobSyncer struct {
	Config
	job    *engine.Job
	system notify.System
	logs   notify.Logs

	// hasHinted says that a full pass has passed its check.
	hasHinted      bool
	reportedErrors map[string]bool
	// warnings has those of the latest full pass, and is nil before the first. oldWarnings has those of the one before.
	warnings, oldWarnings map[report.Warning]bool
	lastResult            report.Result
}

func (s *jobSyncer) track(ctx context.Context) (tracker, error) {
	tree, err := s.job.OpenSources(ctx)
	if err != nil {
		return nil, nil // The pass will say why.
	}
	started, err := notify.Start(ctx, tree, s.system, s.logs)
	if err != nil {
		return nil, err
	}
	return started, nil
}

// rootsFingerprint covers the sources' roots, and the files with rules for them.
func (s *jobSyncer) rootsFingerprint() (h record.Hash) {
	add := func(on fsys.Filesystem, path string, ofVersion bool) {
		h = h.Number(uint64(notify.Fingerprint(on, path, ofVersion)))
	}
	config := &s.job.Sources
	for _, from := range config.Sources {
		add(from.FS, from.Path, from.Unpack)
		for _, name := range config.IgnoreFiles {
			add(from.FS, fsys.Join(from.Path, name), true)
		}
		if config.Git && from.FS.Caps().Disk {
			h = h.Number(uint64(notify.RepositoryFingerprint(from.FS, from.Path)))
		}
	}
	for _, name := range config.IgnoreFiles {
		add(s.job.FS, s.job.Path(name), true)
	}
	return h
}

func (s *jobSyncer) destFingerprint() (_ record.Hash, isMissing bool) {
	if s.job.DryRun || !s.job.FS.Caps().Disk {
		return 0, false
	}
	into := s.job.Path(s.job.Into)
	h := notify.Fingerprint(s.job.FS, into, false)
	return h.Number(birthTime(into)), h == 0
}

// pass is a run that has ended, and what is needed to report it.
type pass struct {
	outcome
	result  report.Result
	changes iter.Seq[report.Change]
	err     error
	// Each of these says that there was such a change, which is no reason to run the command.
	toOwnLog, toEditorFile, toTime bool
}

func (s *jobSyncer) sync(ctx context.Context, request engine.Request) *pass {
	p := &pass{}
	request.Policy.Repeats = true
	request.OnFinished = func(run *engine.Run) {
		p.changes = run.Changes()
		p.findCause(run, s.logs)
	}
	p.result, p.err = s.job.Sync(ctx, request)

	isNoise := p.cause == "" && (p.toOwnLog || p.toEditorFile)
	p.changed = p.result.Changed() && !p.result.DryRun && !isNoise
	p.lacksSource = errors.Is(p.err, report.ErrSourceMissing) || errors.Is(p.err, report.ErrNothingSelected)
	_, isFailure := errors.AsType[*report.FailureError](p.err)
	entriesFailed := isFailure && p.changes != nil // Otherwise there was no plan.
	switch {
	case entriesFailed:
		p.status = failed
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
		source := from.DiskPath()
		switch {
		case logs.Has(source):
			p.toOwnLog = true
		case change.TimeOnly:
			p.toTime = true
		case change.Type != report.TypeDir && editorFile.MatchString(path.Base(change.Path)):
			p.toEditorFile = true
		case source != "":
			p.cause = from.Label()
			return
		default:
			p.cause = change.Path
			return
		}
	}
}

func (p *pass) hasChanges() bool { return p.result.Changed() || p.result.Metadata > 0 }

// quick keeps quiet about warnings and errors: the full pass will meet them too.
func (s *jobSyncer) quick(ctx context.Context, scope pathtree.Tree) outcome {
	p := s.sync(ctx, engine.Request{
		Scope:  scope,
		Policy: engine.Policy{Limits: plan.Limits{NoRemovals: true, MaxFileSize: maxQuickSize}, NoWaiting: true},
		Jobs:   s.job.Jobs,
	})
	s.reportPartial(p)
	return p.outcome
}

func (s *jobSyncer) reportPartial(p *pass) {
	if p.hasChanges() {
		p.result.Errors, p.result.Partial = 0, true
		s.OnPass(p.result, p.changes, nil)
	}
}

func (s *jobSyncer) full(ctx context.Context, asked fullRequest) outcome {
	isFirst := s.warnings == nil
	s.oldWarnings, s.warnings = s.warnings, map[report.Warning]bool{}
	request := s.job.Request()
	request.Policy.DeleteDelay, request.Policy.NeedsFiles = asked.deleteDelay, s.Wait
	request.Hints = request.Hints && (!s.hasHinted || s.job.Strict)
	request.OnWarning = s.warnOnce
	if asked.routine {
		request.Jobs = 1 // Its share of the time is then its share of one core.
	}

	p := s.sync(ctx, request)
	refusal, isRefusal := errors.AsType[*report.Refusal](p.err)
	switch {
	case isRefusal && s.Wait && p.lacksSource:
		s.warnOnce(report.Warning{Kind: report.Waiting, Path: refusal.Path, Message: refusal.Cause + "; waiting for it"})
		callOnce(&s.OnWaiting)
	case isRefusal && isFirst:
		p.fatal = p.err
	case p.err != nil && ctx.Err() != nil:
		if asked.routine {
			s.reportPartial(p)
		}
		maps.Copy(s.warnings, s.oldWarnings)
		p.status = cancelled
	default:
		// The first pass after a wait is reported like any first pass.
		s.reportFull(p, asked.prompted || s.Wait)
		s.hasHinted = s.hasHinted || !isRefusal
		s.Wait = s.Wait && p.err != nil
		s.OnWaiting = nil
		callOnce(&s.OnReady)
	}
	return p.outcome
}

func callOnce(callback *func()) {
	if call := *callback; call != nil {
		*callback = nil
		call()
	}
}

func (s *jobSyncer) warnOfPolling(cause error) {
	s.job.Warn(report.Warning{Kind: report.Polling, Message: s.system.Explain(cause) + "; polling instead"})
}

func (s *jobSyncer) warnOnce(warning report.Warning) {
	if !s.oldWarnings[warning] && !s.warnings[warning] {
		s.job.Warn(warning)
	}
	s.warnings[warning] = true
}

// reportFull reports a pass that changed more than our own log, that met a new error,
// or that succeeded when it was prompted or after an error.
func (s *jobSyncer) reportFull(p *pass, prompted bool) {
	isRepeat := p.result.DryRun && p.result == s.lastResult
	s.lastResult = p.result
	onlyOwnLogs := p.toOwnLog && p.cause == "" && !p.toEditorFile && !p.toTime
	isNews := p.hasChanges() && !isRepeat && !onlyOwnLogs
	if p.err == nil {
		isNews = isNews || prompted || len(s.reportedErrors) > 0
		clear(s.reportedErrors)
	}
	for _, key := range s.errorKeys(p) {
		isNews = isNews || !s.reportedErrors[key]
		s.reportedErrors[key] = true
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

// editorFile matches the names of editors' swap, backup and lock files.
var editorFile = regexp.MustCompile(`(?s)^(` + strings.Join([]string{
	`.*~`,                         // backups, of many editors
	`.*\.swp|\..*\.sw([a-p]|p?x)`, // Vim's and nano's swap files
	`4913`,                        // Vim's test of a directory
	`#.*#|\.#.*`,                  // Emacs
	`.*___jb_(tmp|old|bak)___`,    // JetBrains
	`\.goutputstream-.*`,          // GNOME's editors
	`.*\.kate-swp`,                // Kate
	`\.subl.*\.tmp`,               // Sublime Text
	`.*\.crswap`,                  // editors in Chrome
	`\.~lock\..*#|~\$.*`,          // LibreOffice and Microsoft Office
}, "|") + `)$`)
