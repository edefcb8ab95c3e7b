package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/treesync/treesync/internal/command"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/source"
)

// This file tells package command what each run changes, and starts the job's command.

// commandHistory is the history of the destination that the job's latest run was applied to.
type commandHistory struct {
	// History is nil before the first such run.
	*command.History
	destKey record.Hash
	// cacheDir is the real path of the cache, or empty if there is none.
	cacheDir string
}

// beforeChanges is called by every run that is applied, even one with nothing to change,
// under the destination's lock. The key is that of the destination's record.
func (r *Run) beforeChanges(destKey record.Hash) {
	history := &r.job.history
	if history.History == nil || history.destKey != destKey {
		*history = r.openHistory(destKey)
	}
	if r.undo != nil && r.dest.Path != r.root.Path {
		// The command's lists speak of an archive's entries, and an undo knows only of the file.
		history.Begin(command.Plan{FoundChanged: true})
		return
	}
	history.Begin(command.Plan{Changed: r.Result().Changed(), Changes: r.Changes(), FoundChanged: r.session.Adopted() > 0})
}

// afterChanges follows beforeChanges, once the run knows what it has done.
func (r *Run) afterChanges() { r.job.history.End(r.Changes(), r.tally()) }

// tally counts only for a job that has a command to show it to.
func (r *Run) tally() command.Tally {
	if r.job.Command.Line == "" || r.looksAtFewPaths() {
		return command.Tally{}
	}
	result := r.Result()
	if result.Errors > 0 || result.Postponed > 0 {
		return command.Tally{}
	}
	return command.Tally{Given: result.Created + result.Updated + result.Metadata + result.Unchanged, Preserved: result.Preserved}
}

func (r *Run) openHistory(destKey record.Hash) commandHistory {
	commandKey := r.job.commandKey()
	history := commandHistory{destKey: destKey}
	notes := command.InMemory()
	if log := r.cacheFile(destKey.Text("changes")); log != nil {
		notes = command.Notes{Log: log, Success: r.cacheFile(destKey.Number(uint64(commandKey)))}
		history.cacheDir = log.Dir
	}
	history.History = command.NewHistory(notes, commandKey)
	return history
}

// commandKey tells the job's command from any other, and is zero if there is none.
// A task's variables count, since the line reads them from its environment.
func (j *Job) commandKey() record.Hash {
	if j.Command.Line == "" {
		return 0
	}
	key := record.Hash(0).Text(j.Name).Text(j.Command.Line)
	for _, variable := range j.Command.Env {
		key = key.Text(variable)
	}
	if j.Restart {
		key = key.Text("server")
	}
	return key
}

// RunCommand follows a single sync that succeeded. It runs the job's command, unless that
// is known to have succeeded for the destination as it is. The run must be closed by
// then, since the command may sync into the same destination.
func (j *Job) RunCommand(ctx context.Context, result report.Result) error {
	if j.Command.Line == "" || result.DryRun {
		return nil
	}
	if j.Restart {
		if result.Changed() {
			j.Warn(report.Warning{Kind: report.Note, Message: "the command is a server (" + j.Terms.Spell(option.Restart) + "), and is started only when watching"})
		}
		return nil
	}
	pending := j.history.Pending()
	if pending.IsDone() {
		return nil
	}
	run, err := j.prepareCommand(ctx, pending)
	if err != nil {
		return err
	}
	return run(ctx)
}

// PrepareCommand is for a watcher, which decides by itself when the command runs. It may be
// called between two runs, after one was applied. The function that it returns runs the
// command or server once, on any goroutine; each error is a *shell.Error, or the context's.
func (j *Job) PrepareCommand(ctx context.Context) (run func(context.Context) error, err error) {
	return j.prepareCommand(ctx, j.history.Pending())
}

// CommandIsDone reports whether the command is known to have succeeded for the
// destination as it is. It may be called when PrepareCommand may.
func (j *Job) CommandIsDone() bool { return j.history.Pending().IsDone() }

func (j *Job) prepareCommand(ctx context.Context, pending *command.Pending) (func(context.Context) error, error) {
	if !pending.IsComplete() {
		given, err := j.givenPaths(ctx)
		if err != nil {
			// The cause is only quoted: a refusal would say that nothing was changed.
			failure := &shell.Error{Line: j.Command.Line, Err: errors.New("the files to tell it of cannot be listed: " + err.Error())}
			return nil, cmp.Or(ctx.Err(), error(failure))
		}
		pending.AssumeWritten(given)
	}
	run, cacheDir := pending.Run, j.history.cacheDir
	if j.Restart {
		run = pending.Serve
	}
	return func(ctx context.Context) error { return run(ctx, j.Command, cacheDir) }, nil
}

// givenPaths returns where in the destination every file and link of the sources lands.
// It accepts a race: the sources may have changed in the moment since the last run.
func (j *Job) givenPaths(ctx context.Context) (paths []string, err error) {
	inputs, err := j.SourceInputs()
	if err != nil {
		return nil, err
	}
	tree, err := j.Open(ctx, &j.Sources, inputs)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	err = tree.Walk(ctx, source.WalkOptions{Jobs: j.Jobs}, func(item *source.Item) error {
		if item.Type != fsys.Directory {
			paths = append(paths, j.prefix()+item.Path)
		}
		return nil
	})
	return paths, err
}
