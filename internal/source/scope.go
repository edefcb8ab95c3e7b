package source

import (
	"fmt"
	"io"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
)

// Scope is a source's filters, as they stand in one of its directories.
type Scope struct {
	Ref              *fsys.DirRef
	root             *Root
	include, exclude glob.State
	ignores          glob.Ignores
	matching         []matchingState
	// listed, unless nil, has the only names that the source's list of files leaves here.
	listed pathtree.Tree
	git    gitScope
}

type matchingState struct{ include, exclude glob.State }

func (r *Root) topScope(dir *fsys.DirRef) Scope {
	s := Scope{Ref: dir, root: r, include: r.Include.Root(), exclude: r.Exclude.Root(), listed: r.Files}
	for _, rule := range r.Matching {
		s.matching = append(s.matching, matchingState{rule.Include.Root(), rule.Exclude.Root()})
	}
	return s
}

// Enter returns the scope of a subdirectory, whose .gitignore is still to be read.
func (s *Scope) Enter(name string) Scope {
	below := Scope{
		Ref:     s.Ref.Child(name),
		root:    s.root,
		include: s.include.Enter(name),
		exclude: s.exclude.Enter(name),
		ignores: s.ignores.Enter(name),
	}
	if !s.listed.Ends(name) { // A directory that is listed itself gives all that is in it.
		below.listed = s.listed[name]
	}
	if s.root.usesGit {
		below.git = s.git.enter(name)
	}
	for _, m := range s.matching {
		below.matching = append(below.matching, matchingState{m.include.Enter(name), m.exclude.Enter(name)})
	}
	return below
}

// Exclusion is why an entry is left out. The zero Exclusion leaves it in.
type Exclusion struct {
	Pattern *glob.Pattern
	Rule    *glob.IgnoreRule
	// Other describes any other reason.
	Other string
}

// Excludes reports whether e is a reason at all.
func (e Exclusion) Excludes() bool { return e.Pattern != nil || e.Rule != nil || e.Other != "" }

func (e Exclusion) String() string {
	switch {
	case e.Pattern != nil:
		return fmt.Sprintf("the exclude pattern %q", e.Pattern.Text)
	case e.Rule != nil:
		return "the ignore rule at " + e.Rule.String()
	}
	return e.Other
}

// Exclusion judges an entry of the directory by all but the includes.
func (s *Scope) Exclusion(name string, isDir bool) Exclusion {
	tree := s.root.tree
	if strings.HasPrefix(name, fsys.TempPrefix) {
		return Exclusion{Other: "its temporary name"}
	}
	if listed := tree.DefaultExcludes.Match(name); listed != "" && name != s.root.File {
		return Exclusion{Other: fmt.Sprintf("the default exclude %q", listed)}
	}
	if s.listed != nil && s.listed[name] == nil {
		return Exclusion{Other: "the list of files, which lacks it"}
	}
	if why := s.excludedByRule(name, isDir); why.Excludes() {
		return why
	}
	if isDir && tree.SkipDir != nil && tree.SkipDir(s.root.Index, s.Ref.PathOf(name)) {
		return Exclusion{Other: "the SkipDir hook"}
	}
	return Exclusion{}
}

// excludedByRule judges an entry by the excludes and the ignore files alone.
func (s *Scope) excludedByRule(name string, isDir bool) Exclusion {
	if pattern := s.exclude.Match(name); pattern != nil {
		return Exclusion{Pattern: pattern}
	}
	if rule := s.ignores.Match(name, isDir); rule != nil {
		return Exclusion{Rule: rule}
	}
	if rule := s.git.ignores(name, isDir); rule != nil {
		return Exclusion{Rule: rule}
	}
	for _, file := range s.root.docker {
		path := s.Ref.PathOf(name)
		if file.Ignores(path) && (!isDir || !file.ReachesInto(path)) {
			return Exclusion{Other: fmt.Sprintf("the rules in %q", file.Name)}
		}
	}
	return Exclusion{}
}

// isOnlyAWay reports whether a directory that is not excluded is entered only for
// the sake of what is in it.
func (s *Scope) isOnlyAWay(name string) bool {
	for _, file := range s.root.docker {
		if file.Ignores(s.Ref.PathOf(name)) {
			return true
		}
	}
	return s.root.usesGit || len(s.listed[name]) > 0
}

// Includes reports whether the includes select an entry of the directory.
func (s *Scope) Includes(name string) bool {
	return s.root.Include.Empty() || s.include.Match(name) != nil
}

// NothingSelectable reports whether nothing in the directory can be selected, at any depth.
func (s *Scope) NothingSelectable() bool {
	noneIncluded := s.include.Dead() && !s.root.Include.Empty()
	return noneIncluded || s.AllExcluded()
}

// AllExcluded reports whether an exclude covers all that is in the directory.
func (s *Scope) AllExcluded() bool { return s.exclude.Total() != nil }

// recipe returns what the matching rules make of the source's recipe for a file,
// or nil if none applies.
func (s *Scope) recipe(name string) *Recipe {
	var merged *Recipe
	for i, state := range s.matching {
		rule := &s.root.Matching[i]
		isIncluded := rule.Include.Empty() || state.include.Match(name) != nil
		if !isIncluded || state.exclude.Match(name) != nil {
			continue
		}
		if merged == nil {
			merged = &s.root.Recipe
		}
		merged = new(merged.With(rule.Recipe))
	}
	return merged
}

func closeQuietly(c io.Closer) { _ = c.Close() }
