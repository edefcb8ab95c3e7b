package engine

import (
	"bytes"
	"context"
	"crypto/rand"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
)

// RunCommand runs the job's command if a sync that succeeded calls for it. The run
// must be closed by then, since the command may sync into the same destination.
// A watcher runs the command by its own rules.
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
	if result.Changed() || j.WasOwed() {
		if err := j.Command.Run(ctx); err != nil {
			return err
		}
	}
	j.Settle()
	return nil
}

// debt is a note in the cache that the job's command is owed: from before the first
// change until the command has succeeded.
type debt struct {
	note *record.File
	// token is the note's text, or nil if there is no note. Each run that makes changes
	// writes a new one, so a command that was started earlier cannot settle for them.
	token []byte
	// isInherited says that the note was there before the job's first run.
	isInherited bool
}

// findDebt is called under the destination's lock, with the key of the run's record.
func (r *Run) findDebt(key record.Hash) {
	j := r.job
	if j.Command.Line == "" || j.Restart || r.sources.Cache == nil {
		return
	}
	isFirstRun := j.debt.note == nil
	j.debt.note = r.cacheFile(key.Text("owed").Text(j.Name))
	if isFirstRun {
		j.debt.token = j.debt.note.ReadNote()
		j.debt.isInherited = j.debt.token != nil
	}
}

func (d *debt) incur() {
	if d.note != nil {
		d.token = []byte(rand.Text())
		d.note.WriteNote(d.token)
	}
}

// WasOwed reports whether an earlier process left the command owed, and it has not
// succeeded since. That is known once the job has planned a run.
func (j *Job) WasOwed() bool { return j.debt.isInherited }

// Settle notes that the command has succeeded, or is not needed, for all of this job's runs so far.
func (j *Job) Settle() {
	d := &j.debt
	d.isInherited = false
	if d.token != nil && bytes.Equal(d.token, d.note.ReadNote()) {
		d.note.Remove()
	}
}
