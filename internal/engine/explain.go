package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// Explanation says what a sync would do with one path. The public package documents its twin.
type Explanation struct {
	Path    string
	Verdict Verdict
	From    string
	Reasons []string
}

type Verdict string

const (
	VerdictCopied    Verdict = "copied"
	VerdictUpdated   Verdict = "updated"
	VerdictUnchanged Verdict = "unchanged"
	VerdictPreserved Verdict = "preserved"
	VerdictDeleted   Verdict = "deleted"
	VerdictAbsent    Verdict = "absent"
)

// Explain prepares a run that follows one path, and says what was decided about it.
// hasChanges is about the whole destination.
func (j *Job) Explain(ctx context.Context, path string) (_ Explanation, hasChanges bool, _ error) {
	clean, err := source.CleanPath(filepath.ToSlash(path))
	if err != nil || clean == "" {
		return Explanation{}, false, report.Refuse(report.ErrInvalidSpec, path,
			fmt.Sprintf("cannot explain %s", report.Quote(path)), "give a path inside the destination, relative to it")
	}
	var mu sync.Mutex
	var omitted []string
	r := j.newRun(Request{
		Policy: Policy{ReadOnly: true},
		Jobs:   j.Jobs,
		trace:  &plan.Trace{Path: clean},
		onOmit: func(o source.Omission) {
			if _, within := pathtree.Cut(clean, o.Target); within {
				mu.Lock()
				defer mu.Unlock()
				omitted = append(omitted, fmt.Sprintf("%s is left out by %s", o.Label, o.Reason))
			}
		},
	})
	defer r.Close()
	err = r.prepare(ctx)
	if r.plan == nil || ctx.Err() != nil {
		return Explanation{}, false, err
	}
	if refusal := r.log.Refusal(); refusal != nil && refusal.Path == clean {
		return Explanation{}, false, err // The refusal says all that there is to say.
	}
	if failures := r.log.Failures(); err == nil && len(failures) > 0 {
		err = failures
	}
	if err == nil && r.mistake != nil {
		err = r.mistake
	}
	slices.Sort(omitted)
	return r.explain(clean, slices.Compact(omitted)), r.Result().Changed, err
}

func (r *Run) explain(path string, omitted []string) Explanation {
	e := Explanation{Path: path, Verdict: VerdictAbsent}
	for _, decision := range r.trace.Decisions {
		switch {
		case decision.Path == path && e.Verdict == VerdictDeleted:
			e.Verdict, e.From = VerdictUpdated, decision.From
			e.Reasons = []string{"the destination has another type of entry there, which is deleted"}
		case decision.Path == path:
			e.Verdict, e.From, e.Reasons = verdictOf(decision), decision.From, decision.Reasons
		case e.Verdict == VerdictAbsent && decision.Sealed && r.holds(path):
			e.Verdict = VerdictPreserved
			e.Reasons = []string{fmt.Sprintf("it lies in %s, which is not entered: %s", report.Quote(decision.Path), decision.Reasons[0])}
		}
	}
	if e.From == "" && len(omitted) == 0 {
		omitted = []string{"no source gives it"}
	}
	if e.Verdict == VerdictAbsent {
		e.Reasons = []string{fmt.Sprintf("it is not in the destination, %s, to which the path is relative", report.Quote(r.job.into()))}
	}
	e.Reasons = append(omitted, e.Reasons...)
	return e
}

func (r *Run) holds(path string) bool {
	at, err := fsys.Locate(r.job.FS, filepath.Join(r.sources.Dest.Path, filepath.FromSlash(path)))
	if err != nil {
		return !fsys.Absent(err)
	}
	return at.Exists() || at.DanglingTarget() != ""
}

func verdictOf(decision plan.Decision) Verdict {
	switch {
	case decision.Op == plan.Create:
		return VerdictCopied
	case decision.Op&(plan.Update|plan.Metadata) != 0:
		return VerdictUpdated
	case decision.Op&(plan.Delete|plan.Sweep) != 0:
		return VerdictDeleted
	case decision.From == "":
		return VerdictPreserved
	}
	return VerdictUnchanged
}
