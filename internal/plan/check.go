package plan

import (
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

// This file holds the refusals that only a plan can show.

// check judges the finished plan as a whole.
func (p *planner) check(plan *Plan) {
	p.sources.CheckPresent()
	for _, node := range plan.All() {
		if node.Dir != nil {
			p.sources.CheckNotFollowed(node.Dir.ID)
		}
	}
	deletions, _ := plan.Count(Delete)
	if deletions == 0 || p.log.Failed() {
		return // After a failure nothing is deleted.
	}
	entries := report.Count(deletions, "entry", "entries")
	var selecting bool
	var idle []string
	for _, root := range p.sources.Roots {
		if selecting = selecting || root.Selected(); !root.Selected() && !root.Optional {
			idle = append(idle, root.Path)
		}
	}
	switch {
	case !selecting && !p.AllowEmpty:
		p.log.Refuse(report.Refuse(report.ErrNothingSelected, p.Into,
			fmt.Sprintf("the sources select no file, and %s in %q would be deleted", entries, p.Into),
			"check the sources and patterns, or use --allow-empty"))
	case p.MaxDelete != nil && deletions > *p.MaxDelete:
		p.log.Refuse(report.Refuse(report.ErrTooManyDeletions, p.Into,
			fmt.Sprintf("%s in %q would be deleted, more than the limit of %d", entries, p.Into, *p.MaxDelete),
			fmt.Sprintf("if that is right, use --max-delete %d", deletions)))
	case selecting:
		for _, path := range idle {
			p.log.Warn(report.EmptySource, path, fmt.Sprintf("the source %q selects no file, and this run deletes %s", path, entries))
		}
	}
}

// reserved refuses a wanted name that would land on something of the sync's own,
// or, on a volume that folds case, on a name that is never touched.
func (p *planner) reserved(v *visit, name string, have fsys.Entry) *report.Refusal {
	if below := v.keepState.backup[name]; below != nil && len(below) == 0 {
		label := v.Ref.Label(name)
		return report.Refuse(report.ErrOverlap, label,
			fmt.Sprintf("a source gives %q, which is the backup directory", label), "exclude it, or keep the backups elsewhere")
	}
	if have.Type != fsys.Missing && have.Name != name &&
		(p.DefaultExcludes.Match(have.Name) != "" || v.keepState.protected[have.Name] != nil) {
		label := v.Ref.Label(have.Name)
		return report.Refuse(report.ErrInTheWay, label,
			fmt.Sprintf("a source gives %q, which this volume takes for %q", v.Ref.Label(name), label), "exclude or rename it")
	}
	return nil
}

func inTheWay(label string, have, want fsys.Type, kept keepReason) *report.Refusal {
	nouns := map[fsys.Type]string{fsys.File: "a file", fsys.Directory: "a directory", fsys.Symlink: "a link", fsys.Other: "a special file"}
	advice := "move it away, or stop preserving it"
	if kept.kind == byNoDelete {
		advice = "move it away, or drop --no-delete"
	}
	return report.Refuse(report.ErrInTheWay, label,
		fmt.Sprintf("%q is %s and must become %s, but %v", label, nouns[have], nouns[want], kept), advice)
}
