package review

import (
	"fmt"

	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// This file words a miss, and the ways to write what was meant.

func (m miss) cause() string {
	cause := fmt.Sprintf("the %s pattern %s matches nothing", m.list.noun, report.Quote(m.written.Text))
	if m.written.Doubtful() != m.written {
		cause += " where it has spaces"
	}
	if m.written.IsNegation() {
		cause += `, since "!" negates nothing`
	}
	return cause
}

// consequence continues the cause of a near miss.
func (m miss) consequence() string {
	fate := m.list.ifMissed
	switch {
	case m.Opposite:
		fate = m.list.ifMatched
	case m.Except != "" && m.list.takesAway:
		return "" // The path is just one of all that the negation does not name.
	case m.list.role == includeRole && m.weight == harmful:
		fate += ", and its copy deleted"
	}
	return fmt.Sprintf(", so %s would be %s", report.Quote(m.path), fate)
}

// bothReadings says how to write a pattern as it stands, and as it may have been meant.
// The literal reading is first, since the other changes what a working job does.
func (r *review) bothReadings(m miss) string {
	return fmt.Sprintf("if it is meant as it stands, write %s; otherwise %s", r.terms.Add(m.list.own, m.written.Anchored()), r.otherReading(m))
}

func (r *review) otherReading(m miss) string {
	l := m.list
	isException := l.takesAway && m.written.IsNegation()
	var instead string
	switch {
	case isException && l.own == option.Exclude && (l.hasPlainPattern() || r.usesIgnoreRules()):
		// An include would not do: an exclude beats it, and it leaves all else out.
		return "use Git's syntax, which has exceptions, and write " +
			r.terms.Add(option.Ignore, glob.AsIgnoreRules(l.patterns.Patterns())...) + " in place of the excludes"
	case isException && l.hasPlainPattern():
		return fmt.Sprintf("drop it and narrow the other %s patterns, since nothing makes an exception to them", l.noun)
	case m.Opposite:
		instead = r.terms.Add(l.opposite, m.TextFor(m.path))
	case isException:
		instead = r.terms.Add(l.opposite, m.Except)
	case m.Except != "":
		instead = r.terms.Add(l.own, m.TextFor(m.path)) + " and " + r.terms.Add(l.opposite, m.Except)
	default:
		instead = r.terms.Add(l.own, m.TextFor(m.path))
	}
	return "write " + instead + " instead"
}

func (r *review) usesIgnoreRules() bool {
	return len(r.Spec.Ignore) > 0 || len(r.Spec.IgnoreFiles) > 0 || r.Spec.Gitignore
}
