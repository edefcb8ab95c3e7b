// Package watch decides when to sync again, where to look first, and when to
// run the user's command.
//
// An event only says where to look. It is never replayed as an operation: a quick
// pass creates and updates the paths that events named, and every burst of events
// ends in a full pass, which alone deletes. So a missed or misleading event can
// delay the mirror, but not make it wrong. One pass runs at a time.
package watch

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/watch/notify"
)

// Config says how to watch a job.
type Config struct {
	Debounce time.Duration
	// Poll, unless zero, replaces events with a full pass at this interval.
	Poll time.Duration
	// Wait waits for a source that is missing or empty at the start.
	Wait bool
	// OnPass is told of each pass that has news, and of a command that failed.
	OnPass func(engine.Result, []engine.Change, error)
	// OnReady, if set, is called once, after the first full pass has been reported,
	// even if it failed. A pass that only found a source still missing does not count.
	OnReady func()
	// OnWaiting, if set, is called once, when the first pass finds that it has to
	// wait for a source. It is not called for a wait behind another run's lock.
	OnWaiting func()
	// OnIdle, if set, is called whenever no pass is running, and the command is neither running nor due.
	// isDone says that the command is not owed, and did not fail when it last ran.
	OnIdle func(isDone bool)
	// Owed, if set, says that the command has not run to its end since the destination
	// changed. The watcher reads it when it starts, and sets it when it ends.
	Owed *bool
}

// adjust lets tests change a watcher, such as the system that it runs on.
var adjust = func(*engine.Job, *watcher) {}

// Watch keeps a job's destination true until the context ends. The only error is
// a refusal on the first pass.
func Watch(ctx context.Context, job *engine.Job, config Config) error {
	logs := notify.FindLogs(os.Stdout, os.Stderr, job.Command.Stdout, job.Command.Stderr)
	passes := &jobSyncer{Config: config, job: job, system: notify.Native, logs: logs, reportedErrors: map[string]bool{}}
	owed := cmp.Or(config.Owed, new(false))
	w := &watcher{
		poll: config.Poll,
		// Only a full pass meets every warning, so under Strict no other may write.
		quickPasses: job.Concurrent() && !job.DryRun && !job.Strict,
		onIdle:      config.OnIdle,
		schedule:    schedule{debounce: config.Debounce, spacing: routineSpacing, shortPass: shortPass},
		syncer:      passes,
		command: &command{
			run: commandOf(job, config), isServer: job.Restart, changed: *owed,
			debt: job, loop: restartLoop{warn: passes.warn},
		},
	}
	for _, from := range job.Sources.Sources {
		can := from.FS.Caps()
		w.hasEvents = w.hasEvents || (can.Disk && config.Poll == 0)
		w.autoPoll = w.autoPoll || (!can.Disk && !can.Immutable)
	}
	adjust(job, w)
	err := w.run(ctx)
	*owed = w.command.isOwed()
	return err
}

// commandOf returns nil if there is nothing to run.
func commandOf(job *engine.Job, config Config) func(context.Context) error {
	if job.DryRun || job.Command.Line == "" {
		return nil
	}
	run := job.Command.Run
	if job.Restart {
		run = job.Command.Serve
	}
	return func(ctx context.Context) error {
		err := run(ctx)
		if _, failed := errors.AsType[*shell.Error](err); failed {
			config.OnPass(engine.Result{}, nil, err)
		}
		return err
	}
}
