// Package engine runs a sync: it locks the destination, opens the sources, has
// the plan made and checked, and has it carried out. A sync, a dry run, an
// explanation and a watcher's pass are each one prepared [Run].
package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pack"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/review"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/spec"
	"github.com/treesync/treesync/internal/trash"
)

// Job is a compiled spec. A sync runs it once, and a watcher many times, one
// run at a time. Its hooks and callbacks may be called from any goroutine.
type Job struct {
	// Spec has the options as they were given. Its callbacks are safe to call from any goroutine.
	spec.Spec
	// Name tells the job from others with the same destination. It may be empty.
	Name string
	// Others, unless nil, is called by each run before it plans.
	Others func(context.Context, *report.Log) Others
	// Mistake, unless nil, is a likely mistake in the job's own definition.
	Mistake *report.Refusal

	// The fields from here on are what the spec's options were parsed into.

	// FS is what the destination lives on.
	FS      fsys.Writable
	Sources source.Config
	Rules   plan.KeepRules
	// Attributes gets its Owner from the first run, which looks Chown up.
	Attributes plan.Attributes
	// Archive is nil unless the destination is one.
	Archive *pack.Settings
	// Scope has the paths of Only, and is nil for the whole destination.
	Scope   pathtree.Scope
	Command shell.Job

	// The fields from here on last from one run to the next.

	record heldRecord
	mounts mounts
	// series is nil until a watcher's first pass has ended.
	series  *trash.Series
	untidy  untidy
	held    review.Held
	history commandHistory
}

// Others speaks, during one run, for other jobs that may need entries of the destination.
type Others interface {
	// Need is asked about each entry that the plan would delete.
	Need(path string, entryType fsys.Type) bool
	// NoteCopies is shown the plan before it is applied.
	NoteCopies(*plan.Plan)
	// UnlessNeeded is given each deletion to carry out.
	UnlessNeeded(path string, entryType fsys.Type, remove func())
}

// Path returns a path of the spec as it is reached from the current directory.
func (j *Job) Path(given string) string { return fsys.Join(j.Dir, given) }

// Allowed returns the likely mistakes that the job means.
func (j *Job) Allowed() option.Allowed { return option.Allowed{Names: j.Allow, All: j.Force} }

// Concurrent reports whether all of the job's filesystems may be used from several goroutines.
func (j *Job) Concurrent() bool {
	for _, from := range j.Sources.Sources {
		if !from.FS.Caps().Concurrent {
			return false
		}
	}
	return j.FS.Caps().Concurrent
}

// checkSystem is left to the job's own run, since an earlier job's command may create
// its user, and a job that this machine cannot run must not stop the others.
func (j *Job) checkSystem() error {
	if err := j.Command.Check(); err != nil {
		return report.Refuse(report.ErrInvalidSpec, "", fmt.Sprintf("bad %s: %v", j.Terms.Spell(option.Exec), err), "")
	}
	if j.Chown == "" || j.Archive != nil { // An archive only stores its owner's numbers.
		return nil
	}
	owner, err := fsys.ParseOwner(j.Chown)
	if err != nil {
		return report.Refuse(report.ErrInvalidSpec, "", fmt.Sprintf("bad %s %q: %v", j.Terms.Spell(option.Chown), j.Chown, err),
			"give USER, USER:GROUP or :GROUP, by name or number")
	}
	j.Attributes.Owner, j.Chown = owner, ""
	return nil
}

// Warn tells the caller of a warning that belongs to no run.
func (j *Job) Warn(warning report.Warning) {
	if j.OnWarning != nil {
		j.OnWarning(warning)
	}
}

func (j *Job) into() string { return j.Path(j.Into) }

func (j *Job) newLog() *report.Log { return &report.Log{Terms: j.Terms, Allowed: j.Allowed()} }

// Request is what one run is asked to do, besides what its job says.
type Request struct {
	// Scope, unless nil, names the only paths of the destination that matter.
	Scope  pathtree.Scope
	Policy Policy
	// Hints asks for rules that do nothing to be pointed out.
	Hints bool
	Jobs  int
	// JustCopied counts the files that quick passes have created since the last full one.
	// They do not count for MayDeleteMany, or half a rebuild would hide its deletions.
	JustCopied int
	// GitLists, unless nil, spares a run with a Scope from running Git.
	GitLists *source.GitLists

	// Each of these may be nil.
	// OnFinished replaces the job's OnChange. The run's changes can be read even after it is closed.
	OnFinished func(*Run)
	OnWarning  func(report.Warning)
	OnProgress func(report.Progress)
	// Confirm is shown the plan before Sync applies it. An error stops the run, and nil
	// overrules the likely mistakes.
	Confirm func(*Run) error
	// OnPlanned is called before the plan is applied. A context that has ended by its return changes nothing.
	OnPlanned func()
	// MayDeleteMany is asked before any refusal or warning, if the plan deletes 10 or more files
	// and over half of those that are not preserved. If it says no, the run ends with ErrPutOff.
	MayDeleteMany func(planned report.Result) bool

	// trace and onOmit follow one path, for Explain.
	trace  *plan.Trace
	onOmit func(source.Omission)
}

// Policy is how a run differs from a plain sync.
type Policy struct {
	plan.Limits
	// ReadOnly marks a run that is never applied, and so needs no lock.
	ReadOnly bool
	// NoWaiting fails where the run would wait for another's lock.
	NoWaiting bool
	// NeedsFiles refuses if a required source selects no file, even with nothing to delete.
	NeedsFiles bool
	// Watching marks a watcher's pass, which may begin with sources that are still empty.
	Watching bool
	// HoldsBackNearMisses leaves the files of a near miss as they are, with a warning, and syncs the rest.
	HoldsBackNearMisses bool
	// Exact marks a plan that someone is shown: nothing that it does not list is overwritten.
	Exact bool
	// DeleteDelay is how long to wait before deleting, in case a source is being removed.
	DeleteDelay time.Duration
	// Repeats says that more runs of the job follow. So the record is kept even without a
	// cache, and a file that keeps changing is postponed instead of failing.
	Repeats bool
	// NoLeases asks for no lease, which could fail another program's open. It is for a
	// watcher that is idle, and costs a second reading of young files.
	NoLeases bool
}

// Request returns the request for a run as the job's spec describes it.
func (j *Job) Request() Request {
	return Request{
		Scope:      j.Scope,
		Policy:     Policy{ReadOnly: j.DryRun},
		Hints:      j.OnWarning != nil || j.Strict,
		Jobs:       j.Jobs,
		OnWarning:  j.OnWarning,
		OnProgress: j.OnProgress,
	}
}
