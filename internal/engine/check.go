package engine

import (
	"fmt"
	"slices"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// check has the last word on a plan, and passes its warnings on.
func (r *Run) check() error {
	if failure := r.sources.Damage(); failure != nil {
		return failure
	}
	if refusal := r.refuseEmptySource(); refusal != nil {
		return refusal
	}
	warnings := r.log.TakeWarnings()
	if refusal := r.log.Refusal(); refusal != nil {
		// Only a hint can bear on a run that is refused: it often names the real cause.
		r.warn(slices.DeleteFunc(warnings, func(w report.Warning) bool { return w.Kind != report.Hint })...)
		return refusal
	}
	if mistake := r.log.LikelyMistake(); mistake != nil && !r.job.Force {
		return mistake
	}
	if warning, isSuspect := r.wrongPlace(); isSuspect {
		warnings = append(warnings, warning)
	}
	if r.job.Strict && len(warnings) > 0 {
		r.warn(warnings[1:]...)
		return report.Refuse(report.ErrStrict, warnings[0].Path, warnings[0].Message,
			"nothing was changed, because of "+r.job.Terms.Spell(option.Strict))
	}
	r.warn(warnings...)
	return nil
}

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
			return report.Refuse(report.ErrNothingSelected, root.Label, fmt.Sprintf("the source %q selects no file", root.Label), "")
		}
	}
	return nil
}

func (r *Run) warn(warnings ...report.Warning) {
	if r.OnWarning == nil {
		return
	}
	for _, warning := range warnings {
		r.OnWarning(warning)
	}
}
