package engine

import (
	"time"

	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// Request says how one run of a job is to go.
type Request struct {
	// Scope, unless nil, names the only paths of the destination that matter.
	Scope  pathtree.Tree
	Policy Policy
	// Hints asks for rules that do nothing to be pointed out.
	Hints bool
	Jobs  int

	// Each of these may be nil.
	OnChange   func(Change)
	OnWarning  func(report.Warning)
	OnProgress func(Progress)

	// undo is set for a run that takes another back.
	undo *undoing
	// trace and onOmit follow one path, for Explain.
	trace  *plan.Trace
	onOmit func(source.Omission)
}

// Policy says what a run may do.
type Policy struct {
	plan.Limits
	// ReadOnly marks a run that is never applied, and so needs no lock.
	ReadOnly bool
	// NoWaiting fails where the run would wait for another's lock.
	NoWaiting bool
	// NeedsFiles refuses if a required source selects no file, even with nothing to delete.
	NeedsFiles bool
	// Asks marks a plan that is applied only if someone agrees, which overrules its likely mistakes.
	Asks bool
	// Exact marks a plan that someone is shown: nothing that it does not list is overwritten.
	Exact bool
	// DeleteDelay is how long to wait before deleting, in case a source is being removed.
	DeleteDelay time.Duration
	// Repeats says that more runs of the job follow. So the record is kept even without a
	// cache, and a file that keeps changing is postponed instead of failing.
	Repeats bool
}

// Request returns the request for a whole run, as the job describes it.
func (j *Job) Request() Request {
	return Request{
		Policy:     Policy{ReadOnly: j.DryRun},
		Hints:      j.OnWarning != nil || j.Strict,
		Jobs:       j.Jobs,
		OnChange:   j.OnChange,
		OnWarning:  j.OnWarning,
		OnProgress: j.OnProgress,
	}
}
