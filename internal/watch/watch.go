// Package watch decides when to sync again, where to look first, and when to
// run the user's command.
//
// An event only says where to look. It is never replayed as an operation: a quick
// pass creates and updates the paths that events named, and every burst of events
// ends in a full pass, which alone deletes. So a missed or misleading event can
// delay the mirror, but not make it wrong.
package watch

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/shell"
)

// Config says how to watch a job.
type Config struct {
	Debounce time.Duration
	// Poll, unless zero, replaces events with a full pass at this interval.
	Poll time.Duration
	// Wait waits for a source that is missing or empty at the start.
	Wait    bool
	Command shell.Job
	// Restart makes the command a server.
	Restart bool
	// OnPass is told of each pass that has news, and of a command that failed.
	OnPass func(engine.Result, []engine.Change, error)
	// OnReady, if set, is called once, after the first full pass has been reported,
	// even if it failed. A pass that only found a source still missing does not count.
	OnReady func()
	// OnWaiting, if set, is called once, when the first pass finds that it has to
	// wait for a source. It is not called for a wait behind another run's lock.
	OnWaiting func()
	// OnIdle, if set, is called whenever no full pass or command is running or due.
	// isDone says that the command is not owed, and did not fail when it last ran.
	OnIdle func(isDone bool)
	// Owed, if set, says that the command has not run to its end since the destination
	// changed. The watcher reads it when it starts, and sets it when it ends.
	Owed *bool
}

// adjust lets tests change the options of a watch, such as the system it runs on.
var adjust = func(*engine.Job, *options) {}

// Watch keeps a job's destination true until the context ends. The only error is
// a refusal on the first pass.
func Watch(ctx context.Context, job *engine.Job, config Config) error {
	logs := findOwnLogs(os.Stdout, os.Stderr, config.Command.Stdout, config.Command.Stderr)
	passes := &jobSyncer{job: job, reporter: passReporter{job: job, onPass: config.OnPass}, logs: logs, waiting: config.Wait}
	passes.onReady, passes.onWaiting = config.OnReady, config.OnWaiting
	how := options{
		debounce:  config.Debounce,
		poll:      config.Poll,
		spacing:   routineSpacing,
		shortPass: shortPass,
		// Only a full pass meets every warning, so under Strict no other may write.
		quickPasses: job.Concurrent() && !job.DryRun && !job.Strict,
		system:      thisSystem,
		logs:        logs,
	}
	for _, from := range job.Sources.Sources {
		can := from.FS.Caps()
		how.events = how.events || (can.Disk && config.Poll == 0)
		how.autoPoll = how.autoPoll || (!can.Disk && !can.Immutable)
	}
	adjust(job, &how)
	owed := cmp.Or(config.Owed, new(false))
	command := commandFor(job, config)
	command.changed, how.onIdle = *owed, config.OnIdle
	newWatcher(passes, command, how).run(ctx)
	*owed = command.isOwed()
	return passes.firstRefusal
}

func commandFor(job *engine.Job, config Config) *command {
	if job.DryRun || config.Command.Line == "" {
		return &command{}
	}
	run := config.Command.Run
	if config.Restart {
		run = config.Command.Serve
	}
	return &command{isServer: config.Restart, run: func(ctx context.Context) error {
		err := run(ctx)
		if _, failed := errors.AsType[*shell.Error](err); failed {
			config.OnPass(engine.Result{}, nil, err)
		}
		return err
	}}
}
