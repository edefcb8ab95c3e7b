package treesync

import (
	"context"
	"errors"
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

// Explanation says what a sync would do with one path, and why.
type Explanation struct {
	// Path is slash-separated and relative to the destination.
	Path    string
	Verdict Verdict
	// From is the file or directory of a source that gives the path, if one does.
	From string
	// Reasons are for people to read, in the order in which they take effect.
	Reasons []string
}

// Verdict is what a sync would do with a path.
type Verdict string

// The verdicts. VerdictAbsent is for a path that is not in the destination, and
// would not be put there.
const (
	VerdictCopied    Verdict = "copied"
	VerdictUpdated   Verdict = "updated"
	VerdictUnchanged Verdict = "unchanged"
	VerdictPreserved Verdict = "preserved"
	VerdictDeleted   Verdict = "deleted"
	VerdictAbsent    Verdict = "absent"
)

// Explain plans the sync, changes nothing, and reports what the planner decided
// about a path, which is relative to the destination. If the plan is made but
// then refused, or has failures, it returns the explanation with the error.
func Explain(ctx context.Context, spec Spec, path string) (Explanation, error) {
	j, err := compile(spec)
	if err != nil {
		return Explanation{}, exported(err)
	}
	clean, err := source.CleanPath(filepath.ToSlash(path))
	if err != nil || clean == "" {
		return Explanation{}, exported(report.Refuse(report.ErrInvalidSpec, path,
			fmt.Sprintf("cannot explain %q", path), "give a path inside the destination, relative to it"))
	}
	var mu sync.Mutex
	var omitted []string
	r := j.newRun()
	defer r.close()
	r.dryRun, r.hints, r.trace = true, false, &plan.Trace{Path: clean}
	r.onOmit = func(o source.Omission) {
		if _, within := pathtree.Cut(clean, o.Target); within {
			mu.Lock()
			defer mu.Unlock()
			omitted = append(omitted, fmt.Sprintf("%s is left out by %s", o.Label, o.Reason))
		}
	}
	p, err := r.plan(ctx)
	if p == nil || ctx.Err() != nil {
		return Explanation{}, exported(err)
	}
	if failures := r.log.Failures(); err == nil && len(failures) > 0 {
		err = &FailureError{Failures: failures}
	}
	slices.Sort(omitted)
	explanation := r.explain(clean, slices.Compact(omitted))
	if refusal, ok := errors.AsType[*report.Refusal](err); ok && refusal.Path == clean {
		explanation = Explanation{} // The refusal says all that there is to say.
	}
	return explanation, exported(err)
}

func (r *run) explain(path string, omitted []string) Explanation {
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
			e.Reasons = []string{fmt.Sprintf("it lies in %q, which is not entered: %s", decision.Path, decision.Reasons[0])}
		}
	}
	if e.From == "" && len(omitted) == 0 {
		omitted = []string{"no source gives it"}
	}
	if e.Verdict == VerdictAbsent {
		e.Reasons = []string{fmt.Sprintf("it is not in the destination, %q, to which the path is relative", r.into())}
	}
	e.Reasons = append(omitted, e.Reasons...)
	return e
}

func (r *run) holds(path string) bool {
	at, err := fsys.Locate(r.disk, filepath.Join(r.tree.Dest.Path, filepath.FromSlash(path)))
	return !fsys.Absent(err) && (err != nil || at.Exists() || at.Dangles())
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
