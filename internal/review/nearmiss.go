package review

import (
	"os"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
)

// This file finds near misses: patterns that match nothing and never have, but respelt
// would change the run. The respellings are tried on the plan, which is exact and costs
// what the change costs. Only then does a tree have to show that the pattern matches nothing.

// miss is a pattern that matches nothing.
type miss struct {
	written *glob.Pattern
	// lists are all those of its role, and list the one in which it missed.
	lists []list
	list  list
	// hit has no path if no respelling changes the run.
	hit
	weight weight
}

func (m miss) isNear() bool { return m.path != "" }

// findMisses returns the near misses in some lists of one role, and the patterns that
// deserve a hint without one. A pattern that matches in one of the lists is right in them all.
func (r *review) findMisses(lists []list, deservesHint func(*glob.Pattern) bool) []miss {
	// The maps are keyed by the text of a pattern.
	matchesNow := map[string]hit{}
	matchedBefore := map[string]bool{}
	for _, l := range lists {
		for _, pattern := range l.patterns.Patterns() {
			matchedBefore[pattern.Text] = r.Record.Has(l.recordEntry("matched", pattern))
		}
	}
	isInDoubt := func(p *glob.Pattern) bool {
		_, isFound := matchesNow[p.Text]
		return !isFound && !matchedBefore[p.Text]
	}
	r.takeFirstLook(lists, isInDoubt, matchesNow)

	near := r.tryRespellings(lists, isInDoubt)
	isReported := func(p *glob.Pattern) bool {
		_, isNear := near[p.Text]
		return isNear || (r.Hints && (deservesHint(p) || (p.IsNegation() && isInDoubt(p))))
	}
	for _, l := range lists {
		l.findMatches(isReported, unbounded, matchesNow)
	}

	var misses []miss
	seen := map[string]bool{}
	for _, l := range lists {
		for _, pattern := range l.patterns.Patterns() {
			if seen[pattern.Text] {
				continue
			}
			seen[pattern.Text] = true
			if _, isFound := matchesNow[pattern.Text]; isFound {
				r.Record.Keep(l.recordEntry("matched", pattern))
			} else if m, isNear := near[pattern.Text]; isNear {
				misses = append(misses, m)
			} else if isReported(pattern) {
				misses = append(misses, miss{written: pattern, list: l})
			}
		}
	}
	return misses
}

// recordEntry stands in the record for a fact about a pattern in this role.
func (r role) recordEntry(fact string, pattern *glob.Pattern) record.Hash {
	return record.Hash(0).Text("pattern").Text(fact).Text(r.noun).Text(pattern.Text)
}

// takeFirstLook finds the matches that are cheap to find, or that the record should know of.
//
// A pattern for any depth that matches nothing would cost every run a second walk. So the
// whole tree is searched for it once, and after that only the first entries. If its only
// match comes and goes beyond those, it is not remembered, and may be a near miss later.
func (r *review) takeFirstLook(lists []list, isInDoubt func(*glob.Pattern) bool, found map[string]hit) {
	if r.seesPart() {
		return
	}
	isSearchedFully := map[string]bool{}
	for _, l := range lists {
		for _, pattern := range l.patterns.Patterns() {
			if !r.Remembers || !isInDoubt(pattern) {
				continue
			}
			searched := l.recordEntry("searched", pattern)
			if pattern.HasFixedDepth() {
				isSearchedFully[pattern.Text] = true
			} else if !r.Record.Has(searched) {
				isSearchedFully[pattern.Text] = true
				r.Record.Keep(searched)
			}
		}
	}
	for _, l := range lists {
		l.findMatches(func(p *glob.Pattern) bool { return isSearchedFully[p.Text] }, unbounded, found)
		if r.Remembers || l.budget > 0 {
			l.findMatches(func(p *glob.Pattern) bool { return isInDoubt(p) && !isSearchedFully[p.Text] }, firstLook, found)
		}
	}
}

// findMatches adds to found the wanted patterns that match something as they are written.
func (l list) findMatches(isWanted func(*glob.Pattern) bool, budget int, found map[string]hit) {
	s := search{found: found, budget: budget}
	for _, pattern := range l.patterns.Patterns() {
		if isWanted(pattern) {
			s.spellings = append(s.spellings, glob.Respelling{Pattern: pattern.Doubtful(), Of: pattern})
		}
	}
	if l.role == matchingRole { // Such a rule is of use only on files.
		s.accepts = func(_ hit, step *source.Step) bool { return step.Selected() && step.Type != fsys.Directory }
	}
	if len(s.spellings) > 0 {
		s.in(l.top(true))
	}
}

// tryRespellings returns, for each pattern in doubt, a path that would fare otherwise if
// it were respelt. A harmful one goes before a harmless one.
func (r *review) tryRespellings(lists []list, isInDoubt func(*glob.Pattern) bool) map[string]miss {
	near := map[string]miss{}
	if r.allows(option.NearMiss) && !r.Hints {
		return near
	}
	for _, l := range lists {
		r.searchRespelt(l, isInDoubt, func(h hit) (isEnough bool) {
			weight, _ := l.weigh(h)
			if weight > near[h.Of.Text].weight && (weight == harmful || r.Hints) {
				near[h.Of.Text] = miss{written: h.Of, lists: lists, list: l, hit: h, weight: weight}
			}
			return weight == harmful
		})
	}
	return near
}

// searchRespelt passes on each path that a respelling of a wanted pattern would treat
// otherwise, until onHit has had enough for that pattern.
func (r *review) searchRespelt(l list, isWanted func(*glob.Pattern) bool, onHit func(hit) (isEnough bool)) {
	if l.budget == 0 && r.plan.Root.Below == 0 && len(r.kept) == 0 && r.Copies == nil {
		return
	}
	s := search{found: map[string]hit{}, budget: l.budget}
	s.accepts = func(h hit, step *source.Step) bool { return l.wouldChange(h, step) && onHit(h) }
	// Beside a plain pattern, "!x" takes x away from that. Alone, it means all but x.
	mayMeanAllBut := l.takesAway || !l.hasPlainPattern()
	for _, pattern := range l.patterns.Patterns() {
		if !isWanted(pattern) {
			continue
		}
		for _, respelling := range pattern.Respellings(glob.Surroundings{Roots: l.roots, Variable: r.variable}) {
			isAllBut := respelling.Except != "" && respelling.Text == "**"
			if mayMeanAllBut || !isAllBut {
				s.spellings = append(s.spellings, respelling)
			}
		}
	}
	s.among(l.planned)
	s.in(l.top(false))
}

func (l list) hasPlainPattern() bool {
	return slices.ContainsFunc(l.patterns.Patterns(), func(p *glob.Pattern) bool { return !p.IsNegation() })
}

// wouldChange reports whether a respelling would treat a path otherwise. The step is nil for a path of the plan.
func (l list) wouldChange(h hit, step *source.Step) bool {
	if step != nil {
		mayBeSelected := step.Selected() || (l.role == includeRole && !step.Excluded.Excludes())
		if !mayBeSelected || step.Type == fsys.Directory {
			return false
		}
	}
	return l.isMatched(h.path) == h.Opposite && (l.concerns == nil || l.concerns(h.path))
}

// variable looks a name up as the job's command would.
func (r *review) variable(name string) (value string, isSet bool) {
	for _, entry := range r.Spec.ExecEnv {
		if value, isIt := strings.CutPrefix(entry, name+"="); isIt {
			return value, true
		}
	}
	return os.LookupEnv(name)
}

func (r *review) reportMisses(misses []miss) {
	for _, m := range misses {
		switch {
		case !m.isNear():
			r.hint("", m.cause())
		case m.weight == harmless:
			r.hint(m.path, m.cause()+m.consequence()+"; "+r.bothReadings(m))
		case r.Held != nil && !r.allows(option.NearMiss):
			r.hold(m)
		default:
			r.log.Mistake(option.NearMiss, m.path, m.cause()+m.consequence(), r.bothReadings(m))
		}
	}
}
