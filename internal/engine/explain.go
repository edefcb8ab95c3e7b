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

// Explain prepares a run that follows one path, and says what was decided about it.
// hasChanges is about the whole destination.
func (j *Job) Explain(ctx context.Context, path string) (_ report.Explanation, hasChanges bool, _ error) {
	clean, err := source.CleanPath(filepath.ToSlash(path))
	if err != nil || clean == "" {
		return report.Explanation{}, false, report.Refuse(report.ErrInvalidSpec, path,
			fmt.Sprintf("cannot explain %s", report.Quote(path)), "give a path inside the destination, relative to it")
	}
	var mu sync.Mutex
	var omitted []string
	r := j.newRun(Request{
		Policy: Policy{ReadOnly: true},
		Jobs:   j.Jobs,
		trace:  &plan.Trace{Path: clean},
		onOmit: func(o source.Omission) {
			if _, within := pathtree.Cut(clean, j.prefix()+o.Target); within {
				mu.Lock()
				defer mu.Unlock()
				omitted = append(omitted, fmt.Sprintf("%s is left out by %s", o.Label, o.Reason))
			}
		},
	})
	defer r.Close()
	err = r.prepare(ctx)
	if r.plan == nil || ctx.Err() != nil {
		return report.Explanation{}, false, err
	}
	if refusal := r.log.Refusal(); refusal != nil && refusal.Path == clean {
		return report.Explanation{}, false, err // The refusal says all that there is to say.
	}
	if err == nil {
		err = r.log.Err()
	}
	if err == nil && r.deferred != nil {
		err = r.deferred
	}
	if r.archive != nil {
		r.trace.Decisions = r.archive.trace(clean)
	}
	slices.Sort(omitted)
	return r.explain(clean, slices.Compact(omitted)), r.Result().Changed(), err
}

func (r *Run) explain(path string, omitted []string) report.Explanation {
	e := report.Explanation{Path: path, Verdict: report.VerdictAbsent}
	for _, decision := range r.trace.Decisions {
		switch {
		case decision.Path == path && e.Verdict == report.VerdictDeleted:
			e.Verdict, e.From = report.VerdictUpdated, decision.From
			e.Reasons = []string{"the destination has another type of entry there, which is deleted"}
		case decision.Path == path:
			e.Verdict, e.From, e.Reasons = verdictOf(decision), decision.From, decision.Reasons
		case e.Verdict == report.VerdictAbsent && decision.Sealed && r.holds(path):
			e.Verdict = report.VerdictPreserved
			e.Reasons = []string{fmt.Sprintf("it lies in %s, which is not entered: %s", report.Quote(decision.Path), decision.Reasons[0])}
		}
	}
	if e.From == "" && len(omitted) == 0 {
		omitted = []string{"no source gives it"}
	}
	if e.Verdict == report.VerdictAbsent {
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

func verdictOf(decision plan.Decision) report.Verdict {
	switch {
	case decision.Op == plan.Create:
		return report.VerdictCopied
	case decision.Op&(plan.Update|plan.Metadata) != 0:
		return report.VerdictUpdated
	case decision.Op&(plan.Delete|plan.Sweep) != 0:
		return report.VerdictDeleted
	case decision.From == "":
		return report.VerdictPreserved
	}
	return report.VerdictUnchanged
}
