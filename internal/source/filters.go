package source

import (
	"fmt"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/transform"
)

// Filters is a source's patterns and ignore rules, as they stand in one of its directories.
type Filters struct {
	Ref              *fsys.DirRef
	root             *Root
	include, exclude glob.State
	ignores          glob.Ignores
	matching         []matchingState
	// listed, unless nil, has the only names that the source's list of files leaves here.
	listed pathtree.Tree
	git    gitView
	// budget is what the patterns, and the ignore files down to here, have spent.
	budget glob.Budget
	// hasRules says that ReadGitignore has added the rules of this directory.
	hasRules bool
	// hasLostFound says that the directory has been listed, and has its volume's.
	hasLostFound bool
}

type matchingState struct{ include, exclude glob.State }

func (r *Root) topFilters(dir *fsys.DirRef) Filters {
	s := Filters{Ref: dir, root: r, include: r.Include.Root(), exclude: r.Exclude.Root(), listed: r.Files, budget: r.tree.Budget}
	for _, rule := range r.Matching {
		s.matching = append(s.matching, matchingState{rule.Include.Root(), rule.Exclude.Root()})
	}
	return s
}

// Enter returns the filters of a subdirectory, whose .gitignore is still to be read.
func (f *Filters) Enter(name string) Filters {
	below := Filters{
		Ref:     f.Ref.Child(name),
		root:    f.root,
		include: f.include.Enter(name),
		exclude: f.exclude.Enter(name),
		ignores: f.ignores.Enter(name),
		budget:  f.budget,
	}
	if !f.listed.Ends(name) { // A directory that is listed itself gives all that is in it.
		below.listed = f.listed[name]
	}
	if f.root.usesGit {
		below.git = f.git.enter(name)
	}
	for _, m := range f.matching {
		below.matching = append(below.matching, matchingState{m.include.Enter(name), m.exclude.Enter(name)})
	}
	return below
}

// Exclusion is why an entry is left out. The zero Exclusion leaves it in.
type Exclusion struct {
	Pattern *glob.Pattern
	Rule    *glob.IgnoreRule
	Other   string
}

func (e Exclusion) Excludes() bool { return e.Pattern != nil || e.Rule != nil || e.Other != "" }

func (e Exclusion) String() string {
	switch {
	case e.Pattern != nil:
		return fmt.Sprintf("the exclude pattern %s", report.Quote(e.Pattern.Text))
	case e.Rule != nil:
		return "the ignore rule at " + e.Rule.String()
	}
	return e.Other
}

// Exclusion judges an entry of the directory by all but the includes.
func (f *Filters) Exclusion(name string, isDir bool) Exclusion {
	tree := f.root.tree
	if strings.HasPrefix(name, fsys.TempPrefix) {
		return Exclusion{Other: "its temporary name"}
	}
	if listed := tree.DefaultExcludes.Match(name); listed != "" && name != f.root.File {
		return Exclusion{Other: fmt.Sprintf("the default exclude %q", listed)}
	}
	if f.isFinderMetadata(name) || (f.hasLostFound && name == fsys.LostFound) {
		return Exclusion{Other: fmt.Sprintf("the default exclude %s", report.Quote(name))}
	}
	if f.listed != nil && f.listed[name] == nil {
		return Exclusion{Other: "the list of files, which lacks it"}
	}
	if why := f.excludedByRule(name, isDir); why.Excludes() {
		return why
	}
	return f.excludedByHook(name, isDir)
}

func (f *Filters) excludedByHook(name string, isDir bool) Exclusion {
	skipDir := f.root.tree.SkipDir
	if isDir && skipDir != nil && skipDir(f.root.Index, f.Ref.PathOf(name)) {
		return Exclusion{Other: "the SkipDir hook"}
	}
	return Exclusion{}
}

// excludedByRule judges an entry by the excludes and the ignore files alone.
func (f *Filters) excludedByRule(name string, isDir bool) Exclusion {
	if pattern := f.exclude.Match(name); pattern != nil {
		return Exclusion{Pattern: pattern}
	}
	if rule := f.ignores.Match(name, isDir); rule != nil {
		return Exclusion{Rule: rule}
	}
	if rule := f.git.ignores(name, isDir); rule != nil {
		return Exclusion{Rule: rule}
	}
	for _, file := range f.root.docker {
		path := f.Ref.PathOf(name)
		if file.Ignores(path) && (!isDir || !file.ReachesInto(path)) {
			return Exclusion{Other: fmt.Sprintf("the rules in %s", report.Quote(file.Name))}
		}
	}
	return Exclusion{}
}

// isExcludedButEntered reports whether a directory is not selected itself, although
// something in it may be.
func (f *Filters) isExcludedButEntered(name string) bool {
	for _, file := range f.root.docker {
		if file.Ignores(f.Ref.PathOf(name)) {
			return true
		}
	}
	return f.root.usesGit || len(f.listed[name]) > 0
}

func (f *Filters) Includes(name string) bool {
	return f.root.Include.Empty() || f.include.Match(name) != nil
}

// NothingSelectable reports whether nothing in the directory can be selected, at any depth.
func (f *Filters) NothingSelectable() bool {
	noneIncluded := f.include.Dead() && !f.root.Include.Empty()
	return noneIncluded || f.AllExcluded()
}

func (f *Filters) AllExcluded() bool { return f.exclude.Total() != nil }

// recipe returns what the matching rules make of the source's recipe for a file,
// or nil if none applies.
func (f *Filters) recipe(name string) *transform.Recipe {
	var merged *transform.Recipe
	for i, state := range f.matching {
		rule := &f.root.Matching[i]
		isIncluded := rule.Include.Empty() || state.include.Match(name) != nil
		if !isIncluded || state.exclude.Match(name) != nil {
			continue
		}
		if merged == nil {
			merged = &f.root.Recipe
		}
		merged = new(merged.With(rule.Recipe))
	}
	return merged
}
