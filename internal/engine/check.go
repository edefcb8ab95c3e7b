package engine

import (
	"fmt"
	"slices"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/review"
)

func (r *Run) newReviewer(keep plan.KeepRules) *review.Reviewer {
	j := r.job
	reviewer := &review.Reviewer{
		Sources: r.sources, Keep: keep, Guards: j.Guards,
		Into: j.Into, BackupDir: j.BackupDir, Variables: j.Command.Env,
		Force: j.Force, Hints: r.Hints,
	}
	if r.Scope == nil {
		reviewer.History = review.History{IsReversed: !r.record.Exists() && r.hasReverseRecord(), LostVolume: r.session.LostVolume(r.sources.Dest)}
	}
	return reviewer
}

// check has the last word on a plan, and passes its warnings on.
func (r *Run) check() error {
	if failure := r.sources.Damage(); failure != nil {
		return failure
	}
	if refusal := r.refuseEmptySource(); refusal != nil {
		return refusal
	}
	if refusal := r.log.Refusal(); refusal != nil {
		for _, mistake := range r.log.Mistakes() {
			if !r.job.Force {
				r.log.Warn(report.Hint, mistake.Path, mistake.Error())
			}
		}
		return r.refuse(refusal)
	}
	if !r.job.Force {
		r.mistake = r.log.LikelyMistake()
	}
	isMistaken := r.mistake != nil && !r.Policy.Asks
	if isMistaken && !r.Policy.ReadOnly { // A dry run first lists what would happen.
		return r.refuse(r.mistake)
	}
	if refusal := r.checkTrash(); refusal != nil && !isMistaken {
		return r.refuse(refusal)
	}
	warnings := r.log.TakeWarnings()
	if r.job.Strict && len(warnings) > 0 && !isMistaken {
		r.warn(warnings[1:]...)
		return report.Refuse(report.ErrStrict, warnings[0].Path, warnings[0].Message,
			"nothing was changed, because of "+r.job.Terms.Spell(option.Strict))
	}
	r.warn(warnings...)
	return nil
}

// refuse passes on the hints, which often name the real cause, and no other warning.
func (r *Run) refuse(refusal *report.Refusal) error {
	r.warn(slices.DeleteFunc(r.log.TakeWarnings(), func(w report.Warning) bool { return w.Kind != report.Hint })...)
	return refusal
}

func (r *Run) Mistakes() []*report.Refusal {
	if r.mistake == nil {
		return nil
	}
	return r.log.Mistakes()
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
			return report.Refuse(report.ErrNothingSelected, root.Label, fmt.Sprintf("the source %s selects no file", report.Quote(root.Label)), "")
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
