package source

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/transform"
)

// This file is the one way down a source: List a directory, take a Step to each
// entry, and go on with the Step's filters. The sync, the review and the watcher
// all use it, so they agree on what a source holds.

// Filters is a source's patterns and ignore rules, as they stand in one of its directories.
type Filters struct {
	// Ref is the directory.
	Ref              *fsys.DirRef
	root             *Root
	include, exclude glob.State
	// ignoreRules has Source.Ignore, which outranks ignores and docker.
	ignoreRules glob.Ignores
	// ignores has the ignore files in Git's syntax, and docker those in Docker's.
	ignores  glob.Ignores
	docker   []*glob.DockerFile
	matching []matchingState
	// listed, unless nil, has the only names that the source's list of files leaves here.
	listed pathtree.Tree
	git    gitView
	// budget is what the patterns, and the ignore files down to here, have spent.
	budget glob.Budget
	// hasRules says that ReadGitignore has added the rules of this directory.
	hasRules bool
	// hasSystemFolders says that the directory has been listed, and is the top of a volume with a system's own folders.
	hasSystemFolders bool
}

// matchingState is the patterns of one Matching rule, as they stand in a directory.
type matchingState struct{ include, exclude glob.State }

// topFilters returns the filters of the source's top directory, without its ignore files.
func (r *Root) topFilters(dir *fsys.DirRef) Filters {
	top := Filters{Ref: dir, root: r, include: r.Include.Root(), exclude: r.Exclude.Root(), listed: r.Files, budget: r.tree.Budget}
	if r.Ignore != nil {
		top.ignoreRules = top.ignoreRules.With(r.Ignore)
	}
	for _, rule := range r.Matching {
		top.matching = append(top.matching, matchingState{rule.Include.Root(), rule.Exclude.Root()})
	}
	return top
}

// Enter returns the filters of a subdirectory, whose .gitignore is still to be read.
func (f *Filters) Enter(name string) Filters {
	below := Filters{
		Ref:         f.Ref.Child(name),
		root:        f.root,
		include:     f.include.Enter(name),
		exclude:     f.exclude.Enter(name),
		ignoreRules: f.ignoreRules.Enter(name),
		ignores:     f.ignores.Enter(name),
		docker:      f.dockerFilesFor(name),
		budget:      f.budget,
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

// dockerFilesFor returns the Docker files that bear on a subdirectory. One that ignores it
// ignores all in it too, so that file ends here if an ignore rule brings the directory back.
func (f *Filters) dockerFilesFor(dir string) []*glob.DockerFile {
	if len(f.docker) == 0 || f.ignoreRules.Deciding(dir, true) == nil {
		return f.docker
	}
	path := f.Ref.PathOf(dir)
	return slices.DeleteFunc(slices.Clone(f.docker), func(file *glob.DockerFile) bool { return file.Ignores(path) })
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

// String gives the reason in words that can follow "left out by".
func (e Exclusion) String() string {
	switch {
	case e.Pattern != nil:
		return fmt.Sprintf("the exclude pattern %s", report.Quote(e.Pattern.Text))
	case e.Rule != nil && e.Rule.File == "":
		return "the ignore rule " + e.Rule.String()
	case e.Rule != nil:
		return "the ignore rule at " + e.Rule.String()
	}
	return e.Other
}

// Exclusion judges an entry of the directory by all but the includes.
func (f *Filters) Exclusion(name string, isDir bool) Exclusion {
	tree := f.root.tree
	if fsys.IsTempName(name) {
		return Exclusion{Other: "its temporary name"}
	}
	if listed := tree.DefaultExcludes.Match(name); listed != "" && name != f.root.File {
		return Exclusion{Other: fmt.Sprintf("the default exclude %q", listed)}
	}
	if f.isFinderMetadata(name) || (f.hasSystemFolders && fsys.IsSystemFolder(name)) {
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

// excludedByHook asks Config.SkipDir about a directory.
func (f *Filters) excludedByHook(name string, isDir bool) Exclusion {
	skipDir := f.root.tree.SkipDir
	if isDir && skipDir != nil && skipDir(f.root.Index, f.Ref.PathOf(name)) {
		return Exclusion{Other: "the SkipDir hook"}
	}
	return Exclusion{}
}

// excludedByRule judges an entry by the excludes, the ignore rules and Git's rules alone.
func (f *Filters) excludedByRule(name string, isDir bool) Exclusion {
	if pattern := f.exclude.Match(name); pattern != nil {
		return Exclusion{Pattern: pattern}
	}
	if why := f.ignored(name, isDir); why.Excludes() {
		return why
	}
	return Exclusion{Rule: f.git.ignores(name, isDir)}
}

// ignored judges an entry by Source.Ignore or, if that says nothing of it, by the ignore files.
func (f *Filters) ignored(name string, isDir bool) Exclusion {
	if rule := f.ignoreRules.Deciding(name, isDir); rule != nil {
		if rule.Negated {
			return Exclusion{}
		}
		return Exclusion{Rule: rule}
	}
	if rule := f.ignores.Match(name, isDir); rule != nil {
		return Exclusion{Rule: rule}
	}
	for _, file := range f.docker {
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
	for _, file := range f.dockerFilesFor(name) {
		if file.Ignores(f.Ref.PathOf(name)) {
			return true
		}
	}
	return f.root.usesGit || len(f.listed[name]) > 0
}

// Includes reports whether the includes select an entry of the directory.
func (f *Filters) Includes(name string) bool {
	return f.root.Include.Empty() || f.include.Match(name) != nil
}

// NothingSelectable reports whether nothing in the directory can be selected, at any depth.
func (f *Filters) NothingSelectable() bool {
	noneIncluded := f.include.Dead() && !f.root.Include.Empty()
	return noneIncluded || f.AllExcluded()
}

// AllExcluded reports whether an exclude covers all that is in the directory.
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

var (
	errDangling = errors.New("it points to nothing")
	errLoop     = errors.New("it leads to a directory that holds it, in a loop")
)

// RulesError reports a .gitignore that cannot be read.
type RulesError struct{ Err error }

func (e *RulesError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *RulesError) Unwrap() error { return e.Err }

// List returns the entries of the directory, sorted, and adds its .gitignore to
// the filters. The entries are returned along with a *RulesError too.
func (f *Filters) List(cursor *fsys.Cursor) ([]fsys.Entry, error) {
	if f.listed != nil {
		return f.pick(cursor, maps.Keys(f.listed))
	}
	return f.pick(cursor, nil)
}

// DropList lets a descent see what the source's list of files leaves out.
func (f *Filters) DropList() { f.listed = nil }

// pick is List for only some names, or for all if names is nil.
func (f *Filters) pick(cursor *fsys.Cursor, names iter.Seq[string]) (entries []fsys.Entry, err error) {
	switch {
	case f.root.File != "":
		return []fsys.Entry{{Name: f.root.File, Type: f.root.At.Info.Type}}, nil
	case names != nil:
		entries, err = cursor.Pick(f.Ref, names)
	default:
		entries, err = cursor.List(f.Ref)
	}
	if err != nil {
		return nil, err
	}
	f.hasSystemFolders = f.root.tree.DefaultExcludes != option.DefaultExcludesNone && cursor.HasSystemFolders(f.Ref, entries)
	if err := f.ReadGitignore(cursor); err != nil {
		return entries, &RulesError{Err: err}
	}
	return entries, nil
}

// Step is what the filters make of one entry.
type Step struct {
	// Entry has the type of the target, for a link that is followed.
	fsys.Entry
	Excluded Exclusion
	// Included says that the includes select the entry. An exclusion outranks it.
	Included bool
	// Target is where a followed link leads, and Err why it cannot be followed.
	Target *fsys.Location
	Err    error
	// Below has the filters of a directory that is not excluded. Otherwise its Ref is nil.
	Below Filters
}

// Selected reports whether the entry itself passes the filters.
func (s *Step) Selected() bool { return s.Included && !s.Excluded.Excludes() }

// Enters reports whether the entry is a directory in which something may be selected.
func (s *Step) Enters() bool {
	return s.Below.Ref != nil && !s.Below.NothingSelectable() && s.Below.Ref.Depth <= fsys.MaxDepth
}

// Step judges an entry, which need not exist. It reads nothing but the target
// of a link that the source follows.
func (f *Filters) Step(entry fsys.Entry) Step {
	s := Step{Entry: entry, Included: f.Includes(entry.Name), Excluded: f.Exclusion(entry.Name, entry.Type == fsys.Directory)}
	if entry.Type == fsys.Symlink && f.root.Symlinks == option.SymlinksFollow && !s.Excluded.Excludes() {
		f.follow(&s)
	}
	if s.Type != fsys.Directory || s.Excluded.Excludes() || s.Err != nil {
		return s
	}
	s.Below = f.Enter(entry.Name)
	if s.Target != nil {
		s.Below.Ref.At = s.Target
		s.Below.git.followLink()
	}
	return s
}

// follow puts a link's target in its place, unless nothing there could be selected.
func (f *Filters) follow(s *Step) {
	if below := f.Enter(s.Name); !s.Included && below.NothingSelectable() {
		return
	}
	target, err := f.Resolve(s.Name)
	if err == nil && !target.Exists() {
		err = errDangling
	}
	if err != nil {
		s.Err = err
		return
	}
	s.Type, s.Target = target.Info.Type, target
	if s.Type != fsys.Directory {
		return
	}
	s.Excluded = f.Exclusion(s.Name, true) // Some rules match only directories.
	if !s.Excluded.Excludes() && identity.Loops(f.Ref, target) {
		s.Err = errLoop
	}
}

// Resolve locates what an entry of the directory leads to. Handles never follow
// a link, so this goes by path.
func (f *Filters) Resolve(name string) (*fsys.Location, error) {
	top := f.Ref
	for top.At == nil {
		top = top.Parent
	}
	return fsys.Locate(top.At.FS, f.Ref.RealPath(name))
}

// subdirs returns the filters of the subdirectories that are not excluded. It
// passes over what cannot be read, which the sync's own walk reports.
func (f *Filters) subdirs(cursor *fsys.Cursor) (below []Filters) {
	entries, _ := f.List(cursor)
	for _, entry := range entries {
		if step := f.Step(entry); step.Below.Ref != nil {
			below = append(below, step.Below)
		}
	}
	return below
}

// stepTo descends by name to a slash-separated path, which need not exist. It
// stops early at a directory that is excluded.
func (r *Root) stepTo(cursor *fsys.Cursor, path string, kind fsys.Type) Step {
	step := Step{Included: true, Below: r.Filters}
	names := pathtree.Split(path)
	for i := 0; i < len(names) && step.Below.Ref != nil; i++ {
		entry := fsys.Entry{Name: names[i], Type: fsys.Directory}
		if i == len(names)-1 {
			entry.Type = kind
		}
		_ = step.Below.ReadGitignore(cursor) // The sync's own walk reports what cannot be read.
		step = step.Below.Step(entry)
	}
	return step
}

// WouldSelect reports whether the source would give a file, or anything in a
// directory, if it had one at a slash-separated path.
func (r *Root) WouldSelect(cursor *fsys.Cursor, path string, kind fsys.Type) bool {
	step := r.stepTo(cursor, path, kind)
	return step.Enters() || (kind != fsys.Directory && step.Selected())
}

// GivesWhole reports whether an entry of the source, which need not exist yet, would be
// copied: a directory with its shape, and with all that no exclude names.
func (r *Root) GivesWhole(path string, kind fsys.Type) bool {
	var cursor fsys.Cursor
	defer cursor.Close()
	return r.IsPlain() && r.WouldSelect(&cursor, path, kind)
}
