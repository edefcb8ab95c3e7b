// Package watch decides when to sync again, where to look first, and when to
// run the user's command.
//
// An event only says where to look. It is never replayed as an operation: a quick
// pass creates and updates the paths that events named, and every burst of events
// ends in a full pass, which alone deletes. So a missed or misleading event can
// delay the mirror, but not make it wrong. One pass runs at a time.
//
// Start reading at state.go, which has the states and every decision, and does no
// I/O. loop.go carries the decisions out, and passes.go has the engine run a pass.
package watch

import (
	"context"
	"iter"
	"os"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/watch/notify"
)

// Config says how to watch a job.
type Config struct {
	// Debounce is how long to wait after an event, for more.
	Debounce time.Duration
	// Poll, unless zero, replaces events with a full pass at this interval.
	Poll time.Duration
	// Wait waits for a source that is missing or empty at the start.
	Wait bool
	// Resumes says that an earlier watcher of the same task has just been stopped. The first
	// pass is then followed by the command only if a single sync's would be.
	Resumes bool
	// OnPass is told of each pass that has news, and of a command that failed; of that, on
	// another goroutine. The changes may be nil.
	OnPass func(report.Result, iter.Seq[report.Change], error)
	// OnReady, if set, is called once, after the first full pass has been reported,
	// even if it failed. A pass that only found a source still missing does not count.
	OnReady func()
	// OnWaiting, if set, is called once, when the first pass finds that it has to
	// wait for a source. It is not called for a wait behind another run's lock.
	OnWaiting func()
	// OnIdle, if set, is called whenever no pass is running, and the command is neither running
	// nor due. isDone says that it has succeeded since this watcher last changed the destination.
	OnIdle func(isDone bool)
}

// lastPruneLimit bounds the pruning of the trash when a watch ends. A later run does the rest.
const lastPruneLimit = time.Second

// adjust lets tests change a watcher, such as the system that it runs on.
var adjust = func(*engine.Job, *watcher) {}

// Watch keeps a job's destination true until the context ends. The only error is
// a refusal on the first pass.
func Watch(ctx context.Context, job *engine.Job, config Config) error {
	logs := notify.FindLogs(os.Stdout, os.Stderr, job.Command.Stdout, job.Command.Stderr)
	passes := &jobSyncer{Config: config, job: job, system: notify.Native, logs: logs, reported: newReported()}
	w := &watcher{state: newState(settingsFor(job, config)), syncer: passes, onIdle: config.OnIdle}
	adjust(job, w)
	err := w.run(ctx)

	passes.pruning.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastPruneLimit)
	defer cancel()
	job.Tidy(ctx)
	return err
}

func settingsFor(job *engine.Job, config Config) settings {
	// Only a full pass meets every warning, so under Strict no other may write.
	needsWholePlans := job.Strict || job.AllOrNothing || job.Pack != "" || job.Scope != nil
	s := settings{
		debounce:     config.Debounce,
		poll:         config.Poll,
		quickPasses:  job.Concurrent() && !job.DryRun && !needsWholePlans,
		hasCommand:   job.Command.Line != "" && !job.DryRun,
		isServer:     job.Restart,
		replacesDest: job.Pack != "",
	}
	for _, from := range job.Sources.Sources {
		caps := from.FS.Caps()
		s.usesEvents = s.usesEvents || (caps.Disk && config.Poll == 0)
		s.autoPoll = s.autoPoll || (!caps.Disk && !caps.Immutable)
	}
	return s
}
