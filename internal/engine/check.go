package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// ErrPutOff ends a run whose Request.MayDeleteMany has said no. Nothing was changed or reported.
var ErrPutOff = errors.New("a large deletion is put off")

// objections is all that speaks against a plan. Each may be nil.
type objections struct {
	// refusal cannot be overruled, and mistake can. noRoom is the trash's.
	refusal, mistake, noRoom *report.Refusal
	// strict is the first warning, if warnings are not allowed.
	strict *report.Refusal
}

// decide returns the refusal that stops a run now, and the one that it ends with after
// listing its changes. Both are nil if it goes ahead. With asks, someone is shown the
// plan and may overrule a likely mistake.
func (o objections) decide(readOnly, asks bool) (now, deferred *report.Refusal) {
	if o.refusal != nil {
		return o.refusal, nil
	}
	if asks {
		o.mistake = nil
	}
	against := cmp.Or(o.mistake, o.noRoom)
	switch {
	case against == nil:
		return o.strict, nil
	case readOnly:
		return nil, against
	}
	return against, nil
}

// check has the last word on a plan, and passes its warnings on.
func (r *Run) check() error {
	if failure := r.sources.Damage(); failure != nil {
		return failure
	}
	if r.verdict.IsLargeDeletion && r.MayDeleteMany != nil && !r.MayDeleteMany(r.Result()) {
		return ErrPutOff
	}
	if refusal := r.refuseEmptySource(); refusal != nil {
		return refusal
	}
	found := objections{refusal: r.log.Refusal(), mistake: r.log.LikelyMistake()}
	if found.refusal == nil {
		found.noRoom = r.checkRoom()
	} else {
		r.hintAtMistakes()
	}
	warnings := r.log.TakeWarnings()
	if r.job.Strict && len(warnings) > 0 {
		found.strict = report.Refuse(report.ErrStrict, warnings[0].Path, warnings[0].Message,
			"nothing was changed, because of "+r.job.Terms.Spell(option.Strict))
	}
	now, deferred := found.decide(r.Policy.ReadOnly, r.Confirm != nil)
	switch now {
	case nil:
		r.deferred = deferred
		r.warn(warnings...)
		return nil
	case found.strict:
		r.warn(warnings[1:]...)
	default: // The hints often name the real cause.
		r.warn(slices.DeleteFunc(warnings, func(w report.Warning) bool { return w.Kind != report.Hint })...)
	}
	return now
}

func (r *Run) hintAtMistakes() {
	for _, mistake := range r.log.Mistakes() {
		r.log.Warn(report.Hint, mistake.Path, mistake.Error())
	}
}

// Mistakes returns the likely mistakes of a plan that is only listed, or shown to Request.Confirm.
func (r *Run) Mistakes() []*report.Refusal { return r.log.Mistakes() }

// refuseEmptySource comes before the hints, since no rule matches in an empty source.
func (r *Run) refuseEmptySource() *report.Refusal {
	if !r.Policy.NeedsFiles || len(r.log.Failures()) > 0 {
		return nil
	}
	other := r.log.Refusal()
	if other != nil && !other.Is(report.ErrNothingSelected) && !other.Is(report.ErrTooManyDeletions) {
		return nil // It may be why nothing was selected.
	}
	for _, root := range r.sources.Roots {
		if !root.Optional && !root.Selected() {
			return report.Refuse(report.ErrNothingSelected, root.Label, fmt.Sprintf("the source %s selects no file", report.Quote(root.Label)), "")
		}
	}
	return nil
}
