package review

import (
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/source"
)

// This file says, for each use of patterns, which tree they apply to and what a
// pattern that misses a path does to it. nearmiss.go searches by that.

// role is what a list of patterns is for.
type role struct {
	// noun names the role in messages, and in the record.
	noun string
	// own is the option that holds the list. opposite is the list that a negation belongs in.
	own, opposite option.Name
	// takesAway says that the list outranks its opposite.
	takesAway bool
	// ifMissed is what becomes of a path that the list fails to match, and ifMatched of one that it matches.
	ifMissed, ifMatched string
}

var (
	includeRole         = role{"include", option.Include, option.Exclude, false, "left out", "copied"}
	excludeRole         = role{"exclude", option.Exclude, option.Include, true, "copied", "left out"}
	preserveRole        = role{"preserve", option.Preserve, option.PreserveExclude, false, "deleted", "kept"}
	preserveExcludeRole = role{"preserve exclude", option.PreserveExclude, option.Preserve, true, "kept", "deleted"}
	matchingRole        = role{"matching", option.MatchingInclude, option.MatchingExclude, false, "copied without the rule", "copied with the rule"}
	matchingExcludeRole = role{"matching exclude", option.MatchingExclude, option.MatchingInclude, true, "copied with the rule", "copied without the rule"}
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
	planned iter.Seq2[string, change]
	// budget is how many entries to read for such paths that the plan does not list.
	budget int
	// isMatched reports whether a path is treated as one that the list matches.
	isMatched func(path string) bool
	// concerns, unless nil, says which paths the list has a say in.
	concerns func(path string) bool
	// weigh says how much it matters that a respelling would treat a path otherwise,
	// and which change of the plan, if any, does the harm.
	weigh func(hit) (weight, change)
}

// weight is how much a miss matters.
type weight uint8

const (
	// negligible is for the deletion of an own copy, which no preserve pattern is likely to mean.
	negligible weight = iota
	// harmless is for a file that is left out or kept. It gets a hint.
	harmless
	// harmful is for one that is copied, transformed wrongly or deleted.
	harmful
)

func alwaysHarmful(h hit) (weight, change) { return harmful, h.change }

// weighPreserved is for a hit of either list of preserve.
func (r *review) weighPreserved(h hit) (weight, change) {
	deletion, isDeleted := r.deletionOf(h.path)
	switch {
	case !isDeleted:
		return harmless, change{}
	case r.isForeign(deletion):
		return harmful, deletion
	}
	return negligible, change{}
}

// weighIncluded is for a hit of a source's includes.
func (r *review) weighIncluded(root *source.Root, h hit) (weight, change) {
	if h.Opposite {
		return harmful, h.change // It is copied in spite of a negation.
	}
	if target, lands := root.Target(h.path, false); lands {
		if deletion, isDeleted := r.deletionOf(target); isDeleted {
			return harmful, deletion
		}
	}
	return harmless, change{}
}

func matches(patterns *glob.Set, path string) bool { return patterns.Root().MatchPath(path) != nil }

// seesPart reports whether the cost of the run follows a scope or a list of files, and not the tree.
func (r *review) seesPart() bool { return r.Sources.Scope != nil || r.Sources.Listed() }

func (r *review) checkPatterns() {
	budget := beyondPlan
	if r.seesPart() {
		budget = 0
	}
	// A pattern may be there for an optional source that is not.
	seesAll := len(r.Sources.Roots) == len(r.Sources.Sources) && !r.seesPart()
	r.checkIncludes(budget, seesAll)
	if r.plan.Unchanged == 0 || r.Sources.EachFile != nil {
		budget = 0 // The plan lists all that is selected, or the hook may have left the rest out.
	}
	r.checkExcludes(budget)
	r.checkMatching(budget, seesAll)
	r.checkPreserve()
	r.finishHolding()
}

func (r *review) sourceList(of role, root *source.Root, patterns *glob.Set, budget int) list {
	return list{
		role:      of,
		patterns:  patterns,
		roots:     []string{root.Path, filepath.ToSlash(root.At.Path), filepath.ToSlash(r.dest().Path)},
		planned:   r.copiesFrom(root),
		budget:    budget,
		isMatched: func(path string) bool { return matches(patterns, path) },
		weigh:     alwaysHarmful,
		top: func(isWhole bool) searchDir {
			top := &sourceDir{w: r.w, tree: r.Sources, filters: root.Filters, pastIncludes: of == includeRole}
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
		role:      of,
		patterns:  patterns,
		roots:     []string{r.into, filepath.ToSlash(r.dest().Path)},
		planned:   r.deletionsIn(dir),
		isMatched: func(below string) bool { return !r.isDeleted(path.Join(dir, below)) },
		weigh:     r.weighPreserved,
		top:       func(bool) searchDir { return r.destDirAt(dir) },
	}
}

func (r *review) checkIncludes(budget int, seesAll bool) {
	if r.plan.Root.Below&plan.Delete != 0 {
		budget = unbounded // The plan does not list what is left out, and a deletion may be its copy.
	}
	var lists []list
	for _, root := range r.Sources.Roots {
		l := r.sourceList(includeRole, root, root.Include, budget)
		l.weigh = func(h hit) (weight, change) { return r.weighIncluded(root, h) }
		lists = append(lists, l)
	}
	isLiteral := func(p *glob.Pattern) bool { return seesAll && !strings.ContainsAny(p.Text, "*?[{") }
	r.reportMisses(r.findMisses(lists, isLiteral))
}

func (r *review) checkExcludes(budget int) {
	var lists []list
	for _, root := range r.Sources.Roots {
		copied := r.sourceList(excludeRole, root, root.Exclude, budget)
		copied.concerns = func(path string) bool { return len(pathtree.Split(path)) > root.Strip }
		lists = append(lists, copied)
		if r.Keep.Excluded {
			deleted := r.destList(excludeRole, root.Into, root.Exclude)
			deleted.ifMissed = preserveRole.ifMissed
			deleted.weigh = alwaysHarmful
			lists = append(lists, deleted)
		}
	}
	r.reportMisses(r.findMisses(lists, never))
}

func (r *review) checkMatching(budget int, seesAll bool) {
	var includes, excludes []list
	for _, root := range r.Sources.Roots {
		for _, rule := range root.Matching {
			include := r.sourceList(matchingRole, root, rule.Include, budget)
			include.concerns = func(path string) bool { return !matches(rule.Exclude, path) }
			includes = append(includes, include)

			exclude := r.sourceList(matchingExcludeRole, root, rule.Exclude, budget)
			exclude.concerns = func(path string) bool { return rule.Include.Empty() || matches(rule.Include, path) }
			excludes = append(excludes, exclude)
		}
	}
	r.reportMisses(r.findMisses(excludes, never))

	misses := r.findMisses(includes, func(*glob.Pattern) bool { return seesAll })
	// A rule gets a hint only if none of its patterns matches.
	isRight := func(p *glob.Pattern) bool {
		return !slices.ContainsFunc(misses, func(m miss) bool { return m.written.Text == p.Text })
	}
	inUsefulRule := map[string]bool{}
	for _, l := range includes {
		if slices.ContainsFunc(l.patterns.Patterns(), isRight) {
			for _, pattern := range l.patterns.Patterns() {
				inUsefulRule[pattern.Text] = true
			}
		}
	}
	r.reportMisses(slices.DeleteFunc(misses, func(m miss) bool { return !m.isNear() && inUsefulRule[m.written.Text] }))
}

func (r *review) checkPreserve() {
	preserve := r.destList(preserveRole, "", r.Keep.Preserve)
	preserve.concerns = func(path string) bool { return !matches(r.Keep.PreserveExclude, path) }
	if r.Sources.Scope == nil && slices.ContainsFunc(r.Keep.Preserve.Patterns(), (*glob.Pattern).IsNegation) {
		preserve.budget = beyondPlan // What it was to take away is kept, so the plan does not list it.
	}
	r.reportMisses(r.findMisses([]list{preserve}, never))

	// A preserve exclude can lose something only as a negation. Otherwise it keeps too much.
	deleted := r.destList(preserveExcludeRole, "", r.Keep.PreserveExclude)
	deleted.isMatched = r.isDeleted
	kept := deleted
	kept.planned = r.keptPaths
	r.reportMisses(r.findMisses([]list{deleted, kept}, never))
}

// keptPaths yields what NoteKept was told of, in order.
func (r *review) keptPaths(yield func(string, change) bool) {
	slices.Sort(r.kept)
	for _, path := range r.kept {
		if !yield(path, change{}) {
			return
		}
	}
}

func never(*glob.Pattern) bool { return false }
