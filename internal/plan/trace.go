package plan

import (
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// Trace records what the planner decides about one path, and about the
// directories on the way to it.
type Trace struct {
	// Path is slash-separated and relative to the destination.
	Path      string
	Decisions []Decision
}

// Decision is what the planner has decided about one entry, and why.
type Decision struct {
	Path string
	Op   Op
	// Sealed marks a stale directory that is kept without being entered.
	Sealed bool
	// From names the entry of a source that gives the path. It is empty if the path is stale.
	From    string
	Reasons []string
}

func (t *Trace) names() []string {
	if t == nil {
		return nil
	}
	return pathtree.Split(t.Path)
}

func (v *visit) isTraced(name string) bool { return len(v.traced) > 0 && v.traced[0] == name }

func (t *Trace) record(v *visit, node Node, from string, reasons ...string) {
	if from != "" && node.Dir == nil {
		if pattern := node.File().IncludedBy(); pattern != nil {
			reasons = append([]string{fmt.Sprintf("the include pattern %s selects it", report.Quote(pattern.Text))}, reasons...)
		}
	}
	sealed := node.Type == fsys.Directory && node.Dir == nil
	t.Decisions = append(t.Decisions, Decision{Path: v.Ref.PathOf(node.Name), Op: node.Op, Sealed: sealed, From: from, Reasons: reasons})
}

func (t *Trace) recordStale(v *visit, node Node, kept keepReason, exposedBy *glob.Pattern) {
	reason := "no preserve pattern covers it"
	switch {
	case kept.keeps():
		reason = kept.String()
	case node.Op == Sweep:
		reason = "it is a leftover of an interrupted run"
	case exposedBy != nil:
		reason = fmt.Sprintf("the preserve exclude %s exposes it", report.Quote(exposedBy.Text))
	}
	t.record(v, node, "", reason)
}
