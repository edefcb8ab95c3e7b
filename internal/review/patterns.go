package review

import (
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file finds near misses: patterns that match nothing, but respelt would change
// the run. The respellings are tried on the plan, which is exact and costs what the
// change costs. Only then does a tree have to show that the pattern matches nothing.

// role is what a list of patterns is for.
type role struct {
	noun          string
	own, opposite option.Name
	takesAway     bool
	// missed is what becomes of a path that a pattern fails to match, and met of one that it matches.
	missed, met string
}

var (
	including       = role{"include", option.Include, option.Exclude, false, "left out", "copied"}
	excluding       = role{"exclude", option.Exclude, option.Include, true, "copied", "left out"}
	preserving      = role{"preserve", option.Preserve, option.PreserveExclude, false, "deleted", "kept"}
	exposing        = role{"preserve exclude", option.PreserveExclude, option.Preserve, true, "kept", "deleted"}
	matching        = role{"matching", option.MatchingInclude, option.MatchingExclude, false, "copied without the rule", "copied with the rule"}
	matchingExclude = role{"matching exclude", option.MatchingExclude, option.MatchingInclude, true, "copied with the rule", "copied without the rule"}
)

// list is some patterns, and the tree that they apply to.
type list struct {
	role
	patterns *glob.Set
	// top starts a search. With isWhole it also sees what a list of files leaves out.
	top func(isWhole bool) searchDir
	// roots are the paths that a pattern may start with by mistake.
	roots []string
	// planned yields the paths of the plan that a respelling may change.
	planned iter.Seq[string]
	// budget is for the search beyond those.
	budget int
	// isMet reports whether a path has the fate that the list gives to what it matches.
	isMet func(path string) bool
	// concerns, unless nil, says which paths the list has a say in.
	concerns func(path string) bool
}

func matches(patterns *glob.Set, path string) bool { return patterns.Root().MatchPath(path) != nil }

// wouldChange reports whether a respelling would give a path another fate than it has.
func (l list) wouldChange(h hit, step *source.Step) bool {
	if step != nil {
		isCandidate := step.Selected() || (l.own == option.Include && !step.Excluded.Excludes())
		if !isCandidate || step.Type == fsys.Directory {
			return false
		}
	}
	return l.isMet(h.path) == h.Opposite && (l.concerns == nil || l.concerns(h.path))
}

// miss is a pattern that matches nothing. Its hit has no path if no respelling changes the run.
type miss struct {
	role
	written *glob.Pattern
	hit
}

// findMisses returns the near misses in some lists, and the patterns that deserve a
// hint without one. A pattern that matches in one of the lists is right in them all.
func (r *review) findMisses(lists []list, deservesHint func(*glob.Pattern) bool) (misses []miss) {
	matched, near := map[string]hit{}, map[string]miss{}
	findMatches := func(l list, budget int, isWanted func(*glob.Pattern) bool) {
		s := search{found: matched, budget: budget}
		for _, pattern := range l.patterns.Patterns() {
			if isWanted(pattern) {
				s.spellings = append(s.spellings, glob.Respelling{Pattern: pattern.Doubtful(), Of: pattern})
			}
		}
		if l.own == option.MatchingInclude { // Such a rule is of use only on files.
			s.counts = func(_ hit, step *source.Step) bool { return step.Selected() && step.Type != fsys.Directory }
		}
		s.in(l.top(true))
	}
	for _, l := range lists {
		budget := l.budget
		if budget != unbounded {
			budget = min(budget, firstLook)
		}
		findMatches(l, budget, func(*glob.Pattern) bool { return true })
	}
	for _, l := range lists {
		for text, h := range r.tryRespellings(l, matched) {
			if near[text].written == nil {
				near[text] = miss{l.role, h.Of, h}
			}
		}
	}
	isSuspect := func(p *glob.Pattern) bool {
		return near[p.Text].written != nil || (r.Hints && (p.IsNegation() || deservesHint(p)))
	}
	for _, l := range lists {
		findMatches(l, unbounded, isSuspect)
	}
	for _, l := range lists {
		for _, pattern := range l.patterns.Patterns() {
			if _, isRight := matched[pattern.Text]; isRight || !isSuspect(pattern) {
				continue
			}
			m, isNear := near[pattern.Text]
			if !isNear {
				m = miss{role: l.role, written: pattern}
			}
			misses = append(misses, m)
			matched[pattern.Text] = hit{} // Once is enough.
		}
	}
	return misses
}

// tryRespellings returns what would change if the patterns that have not matched were respelt.
func (r *review) tryRespellings(l list, matched map[string]hit) map[string]hit {
	patterns := l.patterns.Patterns()
	// Beside a plain pattern, "!x" takes x away from that. Alone, it means all but x.
	meansAllBut := l.takesAway || !slices.ContainsFunc(patterns, func(p *glob.Pattern) bool { return !p.IsNegation() })
	if l.budget == 0 && r.plan.Root.Below == 0 && len(r.kept) == 0 {
		return nil
	}
	s := search{found: map[string]hit{}, counts: l.wouldChange, budget: l.budget}
	for _, pattern := range patterns {
		if _, isRight := matched[pattern.Text]; isRight {
			continue
		}
		for _, respelling := range pattern.Respellings(glob.Surroundings{Roots: l.roots, Variable: r.variable}) {
			if meansAllBut || respelling.Except == "" || respelling.Text != "**" {
				s.spellings = append(s.spellings, respelling)
			}
		}
	}
	s.among(l.planned)
	s.in(l.top(false))
	return s.found
}

// variable looks a name up as the job's command would.
func (r *review) variable(name string) (string, bool) {
	for _, entry := range r.Variables {
		if value, isIt := strings.CutPrefix(entry, name+"="); isIt {
			return value, true
		}
	}
	return os.LookupEnv(name)
}

func (r *review) reportMisses(misses []miss) {
	for _, m := range misses {
		cause := fmt.Sprintf("the %s pattern %s matches nothing", m.noun, report.Quote(m.written.Text))
		if m.written.Doubtful() != m.written {
			cause += " where it has spaces"
		}
		if m.written.IsNegation() {
			cause += `, since "!" negates nothing`
		}
		if m.path == "" {
			r.hint("", cause)
			continue
		}
		fate, advice := m.missed, "write "+r.terms.Add(m.own, m.TextFor(m.path))
		switch {
		case m.Opposite:
			fate, advice = m.met, "write "+r.terms.Add(m.opposite, m.TextFor(m.path))
		case m.Except != "" && m.takesAway:
			fate, advice = "", "write "+r.terms.Add(m.opposite, m.Except)
		case m.Except != "":
			advice += " and " + r.terms.Add(m.opposite, m.Except)
		}
		if fate != "" {
			cause += fmt.Sprintf(", so %s would be %s", report.Quote(m.path), fate)
		}
		advice += " instead"
		if !strings.HasPrefix(m.written.Text, "/") {
			advice += `, or start the pattern with "/" if it is meant`
		}
		if m.own == option.PreserveExclude && !m.Opposite {
			r.hint(m.path, cause+"; "+advice) // Nothing is lost by it.
		} else {
			r.log.Mistake(option.NearMiss, m.path, cause, advice)
		}
	}
}

func never(*glob.Pattern) bool { return false }

func (r *review) checkPatterns() {
	// The cost of a run with a scope or a list of files follows those, and not the tree.
	budget := beyondPlan
	if r.Sources.Scope != nil || r.Sources.Listed() {
		budget = 0
	}
	// A pattern may be there for an optional source that is not.
	seesAll := len(r.Sources.Roots) == len(r.Sources.Sources) && budget > 0
	r.checkIncludes(budget, seesAll)
	r.checkExcludes(budget)
	r.checkMatching(budget, seesAll)
	r.checkPreserve()
}

func (r *review) sourceList(of role, root *source.Root, patterns *glob.Set, budget int) list {
	return list{
		role:     of,
		patterns: patterns,
		roots:    []string{root.Path, filepath.ToSlash(root.At.Path), filepath.ToSlash(r.Sources.Dest.Path)},
		planned:  r.copiesFrom(root),
		budget:   budget,
		isMet:    func(path string) bool { return matches(patterns, path) },
		top: func(isWhole bool) searchDir {
			top := &sourceDir{w: r.w, tree: r.Sources, filters: root.Filters, pastIncludes: of == including}
			if isWhole {
				top.filters.DropList()
			}
			return top
		},
	}
}

// destList is for patterns that keep entries below a directory of the destination.
func (r *review) destList(of role, dir string, patterns *glob.Set) list {
	return list{
		role:     of,
		patterns: patterns,
		roots:    []string{r.into, filepath.ToSlash(r.Sources.Dest.Path)},
		planned:  r.deletionsIn(dir),
		isMet:    func(below string) bool { return !r.isDeleted(path.Join(dir, below)) },
		top: func(bool) searchDir {
			top := r.destTop()
			for _, name := range pathtree.Split(dir) {
				top.dir, top.protected = top.dir.Child(name), top.protected[name]
			}
			return top
		},
	}
}

func (r *review) checkIncludes(budget int, seesAll bool) {
	// The plan does not list what is left out, and a deletion may be the copy of such a file.
	if r.plan.Root.Below&plan.Delete != 0 {
		budget = unbounded
	}
	var lists []list
	for _, root := range r.Sources.Roots {
		lists = append(lists, r.sourceList(including, root, root.Include, budget))
	}
	r.reportMisses(r.findMisses(lists, func(p *glob.Pattern) bool { return seesAll && !strings.ContainsAny(p.Text, "*?[{") }))
}

// budgetForCopies is for the files that are selected, and that the plan does not list.
func (r *review) budgetForCopies(budget int) int {
	if r.plan.Unchanged == 0 || r.Sources.EachFile != nil { // The hook may have left them out.
		return 0
	}
	return budget
}

func (r *review) checkExcludes(budget int) {
	var lists []list
	for _, root := range r.Sources.Roots {
		l := r.sourceList(excluding, root, root.Exclude, r.budgetForCopies(budget))
		l.concerns = func(path string) bool { return len(pathtree.Split(path)) > root.Strip }
		lists = append(lists, l)
		if r.Keep.Excluded {
			l = r.destList(excluding, root.Into, root.Exclude)
			l.missed = preserving.missed
			lists = append(lists, l)
		}
	}
	r.reportMisses(r.findMisses(lists, never))
}

func (r *review) checkMatching(budget int, seesAll bool) {
	var includes, excludes []list
	for _, root := range r.Sources.Roots {
		for _, rule := range root.Matching {
			include := r.sourceList(matching, root, rule.Include, r.budgetForCopies(budget))
			include.concerns = func(path string) bool { return !matches(rule.Exclude, path) }
			exclude := r.sourceList(matchingExclude, root, rule.Exclude, include.budget)
			exclude.concerns = func(path string) bool { return rule.Include.Empty() || matches(rule.Include, path) }
			includes, excludes = append(includes, include), append(excludes, exclude)
		}
	}
	r.reportMisses(r.findMisses(excludes, never))
	misses := r.findMisses(includes, func(*glob.Pattern) bool { return seesAll })
	// A rule gets a hint only if none of its patterns matches.
	isRight := func(p *glob.Pattern) bool {
		return !slices.ContainsFunc(misses, func(m miss) bool { return m.written.Text == p.Text })
	}
	inRuleOfUse := map[string]bool{}
	for _, l := range includes {
		isOfUse := slices.ContainsFunc(l.patterns.Patterns(), isRight)
		for _, pattern := range l.patterns.Patterns() {
			inRuleOfUse[pattern.Text] = inRuleOfUse[pattern.Text] || isOfUse
		}
	}
	r.reportMisses(slices.DeleteFunc(misses, func(m miss) bool { return m.path == "" && inRuleOfUse[m.written.Text] }))
}

func (r *review) checkPreserve() {
	preserve := r.destList(preserving, "", r.Keep.Preserve)
	preserve.concerns = func(path string) bool { return !matches(r.Keep.PreserveExclude, path) }
	if r.Sources.Scope == nil && slices.ContainsFunc(r.Keep.Preserve.Patterns(), (*glob.Pattern).IsNegation) {
		preserve.budget = beyondPlan // What it was to take away is kept, so the plan does not list it.
	}
	r.reportMisses(r.findMisses([]list{preserve}, never))

	// Only a negation here can lose something, and it is tried on the deletions first.
	lost := r.destList(exposing, "", r.Keep.PreserveExclude)
	lost.isMet = r.isDeleted
	kept := lost
	slices.Sort(r.kept)
	kept.planned = slices.Values(r.kept)
	r.reportMisses(r.findMisses([]list{lost, kept}, never))
}
