package plan

import (
	"fmt"
	"strconv"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// This file holds the refusals that only a plan can show.

// Guards says which deletions are too many.
type Guards struct {
	AllowEmpty bool
	// MaxDelete is nil if there is no limit.
	MaxDelete *int
	// RefuseLoneFile allows no deletion if the only source is one file, unless there is a MaxDelete.
	RefuseLoneFile bool
}

// check judges the finished plan as a whole.
func (p *planner) check(plan *Plan) {
	p.sources.CheckPresent()
	deletions, _ := plan.Count(Delete)
	if deletions == 0 || p.log.Failed() {
		return // After a failure nothing is deleted.
	}
	var selecting bool
	var idle []string
	for _, root := range p.sources.Roots {
		if root.Selected() {
			selecting = true
		} else if !root.Optional {
			idle = append(idle, root.Label)
		}
	}
	if refusal := p.judgeDeletions(deletions, selecting); refusal != nil {
		p.log.Refuse(refusal)
		return
	}
	if !selecting {
		return
	}
	for _, path := range idle {
		entries := report.Count(deletions, "entry", "entries")
		p.log.Warn(report.EmptySource, path, fmt.Sprintf("the source %q selects no file, and this run deletes %s", path, entries))
	}
}

func (p *planner) judgeDeletions(deletions int, selecting bool) *report.Refusal {
	terms, limit := p.log.Terms, p.Guards.MaxDelete
	entries := report.Count(deletions, "entry", "entries")
	raiseLimit := "if that is right, use " + terms.Set(option.MaxDelete, strconv.Itoa(deletions))
	switch {
	case !selecting && !p.Guards.AllowEmpty:
		return report.Refuse(report.ErrNothingSelected, p.Into,
			fmt.Sprintf("the sources select no file, and %s in %q would be deleted", entries, p.Into),
			"check the sources and patterns, or use "+terms.Spell(option.AllowEmpty))
	case limit != nil && deletions > *limit:
		return report.Refuse(report.ErrTooManyDeletions, p.Into,
			fmt.Sprintf("%s in %q would be deleted, more than the limit of %d", entries, p.Into, *limit), raiseLimit)
	case limit == nil && p.Guards.RefuseLoneFile && p.sources.IsLoneFile():
		return report.Refuse(report.ErrTooManyDeletions, p.Into,
			fmt.Sprintf("the source %q is one file, so all else in %q would be deleted", p.sources.Roots[0].Label, p.Into),
			"to add the file, use "+terms.Spell(option.NoDelete)+"; or, "+raiseLimit)
	}
	return nil
}

// reserved refuses a wanted name that would land on something of the sync's own,
// or, on a volume that folds case, on a name that is never touched.
func (p *planner) reserved(v *visit, name string, have fsys.Entry) *report.Refusal {
	if v.keep.backup.Ends(name) {
		label := v.Ref.Label(name)
		return report.Refuse(report.ErrOverlap, label,
			fmt.Sprintf("a source gives %q, which is the backup directory", label), "exclude it, or keep the backups elsewhere")
	}
	if have.Type == fsys.Missing || have.Name == name {
		return nil
	}
	if p.Keep.DefaultExcludes.Match(have.Name) != "" || v.keep.protected[have.Name] != nil {
		label := v.Ref.Label(have.Name)
		return report.Refuse(report.ErrInTheWay, label,
			fmt.Sprintf("a source gives %q, which this volume takes for %q", v.Ref.Label(name), label), "exclude or rename it")
	}
	return nil
}

func (p *planner) inTheWay(label string, have, want fsys.Type, kept keepReason) *report.Refusal {
	nouns := map[fsys.Type]string{fsys.File: "a file", fsys.Directory: "a directory", fsys.Symlink: "a link", fsys.Other: "a special file"}
	advice := "move it away, or stop preserving it"
	if kept.kind == byNoDelete {
		advice = "move it away, drop " + p.log.Terms.Spell(option.NoDelete) + ", or let " + p.log.Terms.Spell(option.Force) + " replace it"
	}
	return report.Refuse(report.ErrInTheWay, label,
		fmt.Sprintf("%q is %s and must become %s, but %v", label, nouns[have], nouns[want], kept), advice)
}
