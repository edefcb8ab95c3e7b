package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// maxQuickSize is the largest file that a quick pass reads, so that a small save
// never queues behind a large one.
const maxQuickSize = 8 << 20

// Config says how to watch a job.
type Config struct {
	Debounce, Poll time.Duration
	Command        shell.Job
	// OnPass is told of each pass that has news, and of a command that failed.
	OnPass func(engine.Result, []engine.Change, error)
}

// Watch keeps a job's destination true until the context ends. The only error is
// a refusal on the first pass.
func Watch(ctx context.Context, job *engine.Job, config Config) error {
	s := &jobSyncer{job: job, news: passReporter{job: job, onPass: config.OnPass}}
	s.execs = execQueue{run: func() {
		if !job.DryRun {
			s.news.execEnded(config.Command.Run(ctx))
		}
	}}
	defer s.execs.wait()

	how := Options{Debounce: config.Debounce, Poll: config.Poll, QuickPasses: job.Concurrent() && !job.DryRun}
	for _, from := range job.Sources.Sources {
		can := from.FS.Caps()
		how.Events = how.Events || can.Disk
		how.AutoPoll = how.AutoPoll || (!can.Disk && !can.Immutable)
	}
	Run(ctx, s, how)
	return s.firstRefusal
}

// jobSyncer runs the passes that the watcher asks for.
type jobSyncer struct {
	job          *engine.Job
	news         passReporter
	execs        execQueue
	fullPasses   int
	firstRefusal error
}

func (s *jobSyncer) Sources(ctx context.Context) (*source.Tree, error) { return s.job.OpenSources(ctx) }

func (s *jobSyncer) Roots() string {
	var roots strings.Builder
	describe := func(on fsys.Filesystem, path string, byVersion bool) {
		if !on.Caps().Disk {
			return
		}
		resolved, _ := on.RealPath(path) // What is missing is described by zeros.
		info, _ := on.Stat(resolved)
		fmt.Fprintln(&roots, resolved, info.Type)
		if info.Type == fsys.File && byVersion {
			fmt.Fprintln(&roots, info.Size, info.Modified.UnixNano(), info.Changed.UnixNano())
		}
		if info.Type == fsys.File { // It is watched through its directory.
			info, _ = on.Stat(filepath.Dir(resolved))
		}
		fmt.Fprintln(&roots, info.ID)
	}
	for _, from := range s.job.Sources.Sources {
		describe(from.FS, from.Path, from.Unpack)
		for _, name := range s.job.Sources.IgnoreFiles {
			describe(from.FS, fsys.Join(from.Path, name), true)
		}
	}
	for _, name := range s.job.Sources.IgnoreFiles {
		describe(s.job.FS, s.job.Path(name), true)
	}
	return roots.String()
}

// Quick keeps quiet about warnings and errors: the full pass will meet them too.
func (s *jobSyncer) Quick(ctx context.Context, pass *Pass, scope pathtree.Tree) {
	request, changes := s.newRequest(pass)
	request.Scope = scope
	request.Policy.Limits = plan.Limits{NoRemovals: true, MaxFileSize: maxQuickSize}
	request.Policy.NoWaiting = true
	request.Hints, request.OnWarning, request.OnProgress = false, nil, nil
	result, _ := s.job.Sync(ctx, request)
	result.Errors = 0
	s.news.quickEnded(result, *changes)
	s.execs.note(result)
}

func (s *jobSyncer) Full(ctx context.Context, pass *Pass) Outcome {
	request, changes := s.newRequest(pass)
	request.OnWarning = s.news.warnOnce
	request.OnChecked = pass.Checked
	isFirst := s.fullPasses == 0
	s.fullPasses++
	if !isFirst {
		request.Hints = false
		request.Jobs = cmp.Or(request.Jobs, max(1, work.DefaultJobs()-1)) // A core stays free for the next save.
	}
	result, err := s.job.Sync(ctx, request)
	_, refused := errors.AsType[*report.Refusal](err)
	switch {
	case refused && isFirst:
		s.firstRefusal = err
		return Stop
	case ctx.Err() != nil:
		return Stop
	}
	s.news.fullEnded(result, *changes, err, isFirst || !pass.Polled)
	s.execs.note(result)
	s.execs.settle(err == nil)
	switch {
	case refused:
		return Refused
	case err != nil:
		return Failed
	}
	return Succeeded
}

// newRequest collects the changes, so that those of two passes are not reported mixed.
func (s *jobSyncer) newRequest(pass *Pass) (engine.Request, *[]engine.Change) {
	request, changes := s.job.Request(), new([]engine.Change)
	request.Policy.Watch, request.Policy.DeleteDelay = &pass.Watch, pass.DeleteDelay
	if request.OnChange != nil {
		request.OnChange = func(change engine.Change) { *changes = append(*changes, change) }
	}
	return request, changes
}

func (s *jobSyncer) Polling(reason string) {
	if s.job.OnWarning != nil {
		s.job.OnWarning(report.Warning{Kind: report.Polling, Message: reason + "; polling instead"})
	}
}
