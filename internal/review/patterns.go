package review

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file finds the patterns that match nothing, and what they were meant to match.

// subject is some patterns, and a tree that they apply to.
type subject struct {
	patterns []*glob.Pattern
	// top returns the tree's top directory, for a new search.
	top func() searchDir
	// matches, unless nil, says which entries a pattern must match to be of use.
	matches func(searchDir, fsys.Entry) bool
	// examples returns, for each variant, a path that it would have treated otherwise, or "".
	examples func(variants []*glob.Pattern) []string
	// roots are the paths that a pattern may start with by mistake.
	roots []string
}

// nearMiss is a variant of a pattern, and a path that it would have treated otherwise.
type nearMiss struct{ variant, example string }

// idlePattern is a pattern that matches nothing in any of its subjects.
type idlePattern struct {
	text string
	nearMiss
}

// findIdle returns the idle patterns that have a near miss, or are worth a hint without one.
func findIdle(subjects []subject, isNoteworthy func(text string) bool) (idle []idlePattern) {
	matched := map[string]bool{}
	look := func(budget int, isWanted func(text string) bool) {
		for _, s := range subjects {
			open := slices.DeleteFunc(slices.Clone(s.patterns), func(p *glob.Pattern) bool { return matched[p.Text] || !isWanted(p.Text) })
			for i, example := range firstMatches(s.top(), open, budget, s.matches) {
				matched[open[i].Text] = matched[open[i].Text] || example != ""
			}
		}
	}
	look(firstLook, func(string) bool { return true })
	misses := map[string]nearMiss{}
	for _, s := range subjects {
		s.findNearMisses(matched, misses)
	}
	isSuspect := func(text string) bool { return misses[text] != nearMiss{} || isNoteworthy(text) }
	look(unbounded, isSuspect)
	for _, s := range subjects {
		for _, pattern := range s.patterns {
			if !matched[pattern.Text] && isSuspect(pattern.Text) {
				idle = append(idle, idlePattern{text: pattern.Text, nearMiss: misses[pattern.Text]})
				matched[pattern.Text] = true // One hint is enough.
			}
		}
	}
	return idle
}

func (s subject) findNearMisses(matched map[string]bool, misses map[string]nearMiss) {
	var variants []glob.Variant
	var patterns []*glob.Pattern
	for _, pattern := range s.patterns {
		if matched[pattern.Text] {
			continue
		}
		for _, variant := range pattern.Variants(s.roots...) {
			variants, patterns = append(variants, variant), append(patterns, variant.Pattern)
		}
	}
	for i, example := range s.examples(patterns) {
		of := variants[i].Of.Text
		if example != "" && misses[of] == (nearMiss{}) {
			misses[of] = nearMiss{variant: variants[i].TextFor(example), example: example}
		}
	}
}

func isNegated(text string) bool { return strings.HasPrefix(text, "!") }
func isLiteral(text string) bool { return !strings.ContainsAny(text, "*?[{") }

func (f *Finder) hintAtIdle(role, verb string, idle []idlePattern) {
	for _, p := range idle {
		message := fmt.Sprintf("the %s pattern %q matches nothing", role, p.text)
		switch {
		case p.variant != "":
			message += fmt.Sprintf("; did you mean %q, which would %s %q?", p.variant, verb, p.example)
		case isNegated(p.text):
			message += "; a leading ! is part of the name, and negates nothing"
		}
		f.hint(p.example, message)
	}
}

// sourceSubject is a source with some of its patterns, whose variants matter for the entries that counts picks.
func (f *Finder) sourceSubject(w *work.Worker, root *source.Root, patterns *glob.Set, counts func(searchDir, fsys.Entry) bool) subject {
	top := func() searchDir {
		return &sourceDir{w: w, tree: f.Sources, root: root, filters: root.Filters, pastIncludes: patterns == root.Include}
	}
	return subject{
		patterns: patterns.Patterns(),
		top:      top,
		examples: func(variants []*glob.Pattern) []string { return firstMatches(top(), variants, forVariants, counts) },
		roots:    []string{root.Path, root.At.Path, f.Sources.Dest.Path},
	}
}

func (f *Finder) hintAtSourcePatterns(w *work.Worker) {
	var includes, excludes []subject
	for _, root := range f.Sources.Roots {
		if root.Files != nil {
			return // The cost of such a run follows the list, and not the tree.
		}
		includes = append(includes, f.sourceSubject(w, root, root.Include, isPassedOver))
		excludes = append(excludes, f.sourceSubject(w, root, root.Exclude, isSelected))
	}
	// A pattern may be there for an optional source that is not.
	seesAll := len(f.Sources.Roots) == len(f.Sources.Sources)
	f.hintAtIdle("include", "select", findIdle(includes, func(text string) bool { return isNegated(text) || (isLiteral(text) && seesAll) }))
	f.hintAtIdle("exclude", "exclude", findIdle(excludes, isNegated))
	if seesAll {
		f.hintAtMatching(w)
	}
}

// hintAtMatching points out each matching rule of which no pattern matches a file.
func (f *Finder) hintAtMatching(w *work.Worker) {
	var rules []subject
	for _, root := range f.Sources.Roots {
		for _, rule := range root.Matching {
			s := f.sourceSubject(w, root, rule.Include, isSelectedFile)
			s.matches = isSelectedFile
			rules = append(rules, s)
		}
	}
	idle := findIdle(rules, func(string) bool { return true })
	isInUse := func(p *glob.Pattern) bool {
		return !slices.ContainsFunc(idle, func(i idlePattern) bool { return i.text == p.Text })
	}
	forgiven := map[string]bool{}
	for _, rule := range rules {
		for _, pattern := range rule.patterns {
			forgiven[pattern.Text] = forgiven[pattern.Text] || slices.ContainsFunc(rule.patterns, isInUse)
		}
	}
	idle = slices.DeleteFunc(idle, func(p idlePattern) bool { return forgiven[p.text] && p.variant == "" })
	f.hintAtIdle(f.Sources.Log.Terms.Spell(option.Matching), "match", idle)
}

func (f *Finder) hintAtPreserve(w *work.Worker, p *plan.Plan) {
	dest := subject{
		top:   func() searchDir { return destDir{w: w, dir: p.Root.Ref, closed: f.Keep.DefaultExcludes} },
		roots: []string{p.Root.Ref.Label(""), f.Sources.Dest.Path},
	}
	deleted := func(yield func(*fsys.DirRef, string) bool) {
		for dir, node := range p.All() {
			if node.Op == plan.Delete && !yield(dir.Ref, node.Name) {
				return
			}
		}
	}
	kept := func(yield func(*fsys.DirRef, string) bool) {
		for _, entry := range f.kept {
			if !yield(entry.dir, entry.name) {
				return
			}
		}
	}
	f.hintAtIdle("preserve", "keep", dest.idleAmong(f.Keep.Preserve, deleted))
	f.hintAtIdle("preserve exclude", "delete", dest.idleAmong(f.Keep.PreserveExclude, kept))
}

// idleAmong is findIdle for patterns on the destination. That is searched only for
// those whose variants match one of some entries, or that start with a "!".
func (s subject) idleAmong(patterns *glob.Set, entries iter.Seq2[*fsys.DirRef, string]) []idlePattern {
	s.patterns = patterns.Patterns()
	s.examples = func(variants []*glob.Pattern) []string { return firstAmong(variants, entries) }
	misses := map[string]nearMiss{}
	s.findNearMisses(nil, misses)
	s.patterns = slices.DeleteFunc(slices.Clone(s.patterns), func(p *glob.Pattern) bool {
		return misses[p.Text] == nearMiss{} && !isNegated(p.Text)
	})
	return findIdle([]subject{s}, isNegated)
}

// firstAmong returns, for each pattern, the first path among the entries that it matches, or "".
func firstAmong(patterns []*glob.Pattern, entries iter.Seq2[*fsys.DirRef, string]) []string {
	examples := make([]string, len(patterns))
	if len(patterns) == 0 {
		return examples
	}
	states := map[*fsys.DirRef]glob.State{}
	var stateIn func(*fsys.DirRef) glob.State
	stateIn = func(dir *fsys.DirRef) glob.State {
		state, known := states[dir]
		switch {
		case known:
			return state
		case dir.Parent == nil:
			state = glob.NewSet(patterns).Root()
		default:
			state = stateIn(dir.Parent).Enter(dir.Name)
		}
		states[dir] = state
		return state
	}
	for dir, name := range entries {
		for index := range stateIn(dir).Matches(name) {
			if examples[index] == "" {
				examples[index] = dir.PathOf(name)
			}
		}
	}
	return examples
}
