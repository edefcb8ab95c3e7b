package engine

import (
	"context"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// RunCommand runs the job's command if a sync that succeeded calls for it. The run
// must be closed by then, since the command may sync into the same destination.
// A watcher runs the command by its own rules.
func (j *Job) RunCommand(ctx context.Context, result Result) error {
	if j.Command.Line == "" || result.DryRun || !result.Changed {
		return nil
	}
	if !j.Restart {
		return j.Command.Run(ctx)
	}
	if j.OnWarning != nil {
		j.OnWarning(report.Warning{
			Kind:    report.Note,
			Message: "the command is a server (" + j.Terms.Spell(option.Restart) + "), and is started only when watching",
		})
	}
	return nil
}
