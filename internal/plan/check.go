package plan

import (
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// This file holds the refusals that only a plan can show.

// reserved refuses a wanted name that would land on something of the sync's own,
// or, on a volume that folds case, on a name that is never touched.
func (p *planner) reserved(v *visit, name string, have fsys.Entry) *report.Refusal {
	if v.keep.backup.Ends(name) {
		label := v.Ref.Label(name)
		return report.Refuse(report.ErrOverlap, label,
			fmt.Sprintf("a source gives %s, which is the backup directory", report.Quote(label)), "exclude it, or keep the backups elsewhere")
	}
	if have.Type == fsys.Missing || have.Name == name {
		return nil
	}
	if p.Keep.DefaultExcludes.Match(have.Name) != "" || v.keep.protected[have.Name] != nil {
		label := v.Ref.Label(have.Name)
		return report.Refuse(report.ErrInTheWay, label,
			fmt.Sprintf("a source gives %s, which this volume takes for %s", report.Quote(v.Ref.Label(name)), report.Quote(label)), "exclude or rename it")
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
		fmt.Sprintf("%s is %s and must become %s, but %v", report.Quote(label), nouns[have], nouns[want], kept), advice)
}
