package treesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/watch"
	"github.com/treesync/treesync/internal/work"
)

// DefaultDebounce is the wait that a WatchOptions.Debounce of zero stands for.
const DefaultDebounce = 25 * time.Millisecond

// WatchOptions says how to watch.
type WatchOptions struct {
	// Debounce is how long to wait after an event, for more. Zero means
	// [DefaultDebounce], and a negative value no wait at all.
	Debounce time.Duration
	// Poll, unless zero, replaces events with a full pass at this interval, for
	// network and container mounts. Sources that are not on disk are always polled.
	Poll time.Duration
	// Wait waits for a source that is missing or empty at the start, where Watch
	// would otherwise refuse.
	Wait bool
	// OnSync is called after a pass, following its calls of Spec.OnChange, with
	// what [Sync] would return; and with an [*ExecError] when Spec.Exec fails. A
	// pass with no news is not reported: a quick pass or a poll that changed
	// nothing, or a retry that met the same errors.
	OnSync func(Result, error)
}

// Watch syncs, and then keeps the destination true until the context ends, when
// it returns nil. The only error is a [*RefusalError] on the first pass. Later
// refusals hold the destination as it is, and failures are tried again.
//
// A save is first mirrored by a quick pass, which only creates and updates. A
// full pass follows when things are quiet, and Spec.Exec after that.
func Watch(ctx context.Context, spec Spec, options WatchOptions) error {
	j, err := compile(spec)
	if err == nil && options.Poll < 0 {
		err = report.Refuse(report.ErrInvalidSpec, "", "the interval to poll at is negative", "give a duration such as 2s")
	}
	if err != nil {
		return exported(err)
	}
	s := &watchSyncer{job: j, news: watchNews{job: j, onSync: options.OnSync}}
	s.execs = execQueue{run: func() { s.news.execEnded(j.exec(ctx)) }}
	defer s.execs.wait()

	how := watch.Options{
		Debounce: max(0, cmp.Or(options.Debounce, DefaultDebounce)), Poll: options.Poll,
		QuickPasses: j.concurrent && !spec.DryRun,
	}
	for _, from := range j.sources.Sources {
		can := from.FS.Caps()
		how.Events, how.AutoPoll = how.Events || can.Disk, how.AutoPoll || !can.Disk && !can.Immutable
	}
	watch.Run(ctx, s, how)
	return s.firstRefusal
}

// watchSyncer runs the passes that the watcher asks for.
type watchSyncer struct {
	*job
	news         watchNews
	execs        execQueue
	fullPasses   int
	firstRefusal error
}

func (s *watchSyncer) Sources() (*source.Tree, error) {
	dest, err := plan.LocateDir(s.disk, s.into(), "the destination")
	if err != nil {
		return nil, err
	}
	return s.openSources(source.Inputs{Dest: dest, Log: &report.Log{}})
}

func (s *watchSyncer) Roots() string {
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
	for _, from := range s.sources.Sources {
		if describe(from.FS, from.Path, from.Unzip); s.spec.IgnoreFile != "" {
			describe(from.FS, fsys.Join(from.Path, s.spec.IgnoreFile), true)
		}
	}
	if s.spec.IgnoreFile != "" {
		describe(s.disk, s.path(s.spec.IgnoreFile), true)
	}
	return roots.String()
}

// Quick keeps quiet about warnings and errors: the full pass will meet them too.
func (s *watchSyncer) Quick(ctx context.Context, pass *watch.Pass, focus pathtree.Tree) {
	r, changes := s.newPass(pass)
	r.focus, r.hints, r.onWarning = focus, false, nil
	result, _ := r.sync(ctx)
	result.Errors = 0
	s.news.quickEnded(result, *changes)
	s.execs.note(result)
}

func (s *watchSyncer) Full(ctx context.Context, pass *watch.Pass) watch.Outcome {
	r, changes := s.newPass(pass)
	r.onWarning = s.news.warnOnce
	isFirst := s.fullPasses == 0
	if s.fullPasses++; !isFirst {
		r.hints = false
		r.jobs = cmp.Or(r.jobs, max(1, work.DefaultJobs()-1)) // A core stays free for the next save.
	}
	result, err := r.sync(ctx)
	_, refused := errors.AsType[*RefusalError](err)
	switch {
	case refused && isFirst:
		s.firstRefusal = err
		return watch.Stop
	case ctx.Err() != nil:
		return watch.Stop
	}
	s.news.fullEnded(result, *changes, err, isFirst || !pass.Polled)
	s.execs.note(result)
	s.execs.settle(err == nil)
	switch {
	case refused:
		return watch.Refused
	case err != nil:
		return watch.Failed
	}
	return watch.Succeeded
}

// newPass collects the changes, so that those of two passes are not reported mixed.
func (s *watchSyncer) newPass(pass *watch.Pass) (*run, *[]Change) {
	r, changes := s.newRun(), new([]Change)
	if r.watch = pass; r.onChange != nil {
		r.onChange = func(change Change) { *changes = append(*changes, change) }
	}
	return r, changes
}

func (s *watchSyncer) Polling(reason string) {
	notify(s.job, s.spec.OnWarning, Warning{Kind: WarnPolling, Message: reason + "; polling instead"})
}
