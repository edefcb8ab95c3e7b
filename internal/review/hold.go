package review

import (
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file lets a running watcher go on past a near miss, without the files that it concerns.

// Held is the near misses that a watcher has warned of. A pass repeats a warning word
// for word while its pattern misses, so the watcher can show it once. The zero Held has none.
type Held struct {
	// warnings is from the passes before, and current from this one.
	warnings, current map[record.Hash]report.Warning
}

// hold marks each change that a near miss causes, and warns of it.
func (r *review) hold(m miss) {
	if r.toHold == nil {
		r.toHold, r.toLeaveOut = map[*plan.Node]bool{}, map[source.File]bool{}
	}
	isMissed := func(p *glob.Pattern) bool { return p.Text == m.written.Text }
	for _, l := range m.lists {
		r.searchRespelt(l, isMissed, func(h hit) bool {
			switch weight, cause := l.weigh(h); {
			case weight != harmful:
			case cause.node != nil:
				r.toHold[cause.node] = true
			case cause.packed != source.File{}:
				r.toLeaveOut[cause.packed] = true
			}
			return false
		})
	}

	key := m.list.recordEntry("held", m.written)
	warning, isKnown := r.Held.warnings[key]
	if !isKnown {
		refusal := &report.Refusal{Cause: m.cause() + m.consequence(), Advice: r.bothReadings(m)}
		refusal.Cause += "; such files are left as they are"
		warning = report.Warning{Kind: report.Held, Path: m.path, Message: refusal.Overrulable(r.terms, option.NearMiss).Error()}
	}
	if r.Held.current == nil {
		r.Held.current = map[record.Hash]report.Warning{}
	}
	r.Held.current[key] = warning
	r.log.Warn(warning.Kind, warning.Path, warning.Message)
}

// finishHolding takes the marked changes out of the plan.
func (r *review) finishHolding() {
	if r.Held == nil {
		return
	}
	if len(r.toHold) > 0 {
		r.plan.Drop(func(node *plan.Node) bool { return r.toHold[node] })
	}
	if r.Sources.Scope == nil { // Only a full pass knows that a miss is over.
		r.Held.warnings = r.Held.current
	}
	r.Held.current = nil
}
