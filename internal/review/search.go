package review

import (
	"iter"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file searches a source, the destination or the plan for what some patterns match.

// The budgets bound the entries that a search of a tree reads.
const (
	// firstLook is enough to clear most patterns that are right.
	firstLook = 2_000
	// beyondPlan is spent on what a respelt pattern would change that the plan does not list.
	beyondPlan = 10_000
	unbounded  = math.MaxInt
)

// hit is a spelling of a pattern, and a path that it matches.
type hit struct {
	glob.Respelling
	path string
	// change is set if the path came from the plan.
	change change
}

// search finds one hit for each pattern, by any of its spellings.
type search struct {
	spellings []glob.Respelling
	// found is keyed by the text of the pattern as it was written.
	found map[string]hit
	// accepts, unless nil, says which hits end the search for their pattern. The step
	// is nil for a path of the plan.
	accepts func(hit, *source.Step) bool
	// budget is how many more entries may be read.
	budget int
}

// start returns the state at the top of the tree, for the patterns that have no hit yet.
func (s *search) start() glob.State {
	s.spellings = slices.DeleteFunc(slices.Clone(s.spellings), s.isFound)
	patterns := make([]*glob.Pattern, len(s.spellings))
	for i, spelling := range s.spellings {
		patterns[i] = spelling.Pattern
	}
	return glob.NewSet(patterns).Root()
}

func (s *search) isFound(spelling glob.Respelling) bool {
	_, found := s.found[spelling.Of.Text]
	return found
}

func (s *search) note(h hit, step *source.Step) {
	if s.accepts == nil || s.accepts(h, step) {
		s.found[h.Of.Text] = h
	}
}

// among searches some paths of the plan.
func (s search) among(paths iter.Seq2[string, change]) {
	top := s.start()
	if top.Dead() {
		return
	}
	stateAt := alongPaths(top, glob.State.Enter)
	for at, planned := range paths {
		state, name := stateAt(at)
		for index := range state.Matches(name) {
			if spelling := s.spellings[index]; !s.isFound(spelling) {
				s.note(hit{spelling, at, planned}, nil)
			}
		}
	}
}

// alongPaths returns a function that gives the state in a path's directory, and the
// path's last name. It does least work if the paths come directory by directory.
func alongPaths[State any](top State, enter func(State, string) State) func(string) (State, string) {
	lastDir, state := "", top
	return func(at string) (State, string) {
		dir, name := path.Split(at)
		if dir != lastDir {
			lastDir = dir
			state = top
			for _, name := range pathtree.Split(strings.TrimSuffix(dir, "/")) {
				state = enter(state, name)
			}
		}
		return state, name
	}
}

// in searches a tree. It opens only the directories in which something may still be found.
func (s search) in(top searchDir) { s.walk(top, s.start()) }

func (s *search) walk(dir searchDir, state glob.State) {
	if s.budget <= 0 || !s.mayFindMore(state) {
		return
	}
	entries := dir.list()
	s.budget -= len(entries)
	for _, entry := range entries {
		for index := range state.Matches(entry.Name) {
			if spelling := s.spellings[index]; !s.isFound(spelling) {
				s.note(hit{Respelling: spelling, path: dir.ref().PathOf(entry.Name)}, new(dir.step(entry)))
			}
		}
	}
	for _, entry := range entries {
		if entry.Type == fsys.File || s.budget <= 0 {
			continue
		}
		if stateBelow := state.Enter(entry.Name); s.mayFindMore(stateBelow) {
			if below := dir.enter(entry); below != nil {
				s.walk(below, stateBelow)
			}
		}
	}
}

func (s *search) mayFindMore(state glob.State) bool {
	for index := range state.Live() {
		if !s.isFound(s.spellings[index]) {
			return true
		}
	}
	return false
}

// searchDir is a directory of a source or of the destination. What cannot be read
// counts as empty: it is for the planner to report that.
type searchDir interface {
	ref() *fsys.DirRef
	list() []fsys.Entry
	step(fsys.Entry) source.Step
	// enter returns nil for an entry that is not searched.
	enter(fsys.Entry) searchDir
}

// sourceDir leaves out the directories that the sync does.
type sourceDir struct {
	w       *work.Worker
	tree    *source.Tree
	filters source.Filters
	// pastIncludes lets the search into directories in which no include can match.
	pastIncludes bool
}

func (d *sourceDir) ref() *fsys.DirRef                 { return d.filters.Ref }
func (d *sourceDir) step(entry fsys.Entry) source.Step { return d.filters.Step(entry) }

func (d *sourceDir) list() []fsys.Entry {
	if d.w.Err() != nil {
		return nil
	}
	entries, _ := d.filters.List(&d.w.Source)
	return entries
}

func (d *sourceDir) enter(entry fsys.Entry) searchDir {
	step := d.step(entry)
	isOpen := step.Below.Ref != nil && !step.Below.AllExcluded() && step.Below.Ref.Depth <= fsys.MaxDepth
	if !isOpen || (!step.Enters() && !d.pastIncludes) {
		return nil
	}
	if self, err := step.Below.Identify(d.w); err != nil || d.tree.IsOutput(self) {
		return nil
	}
	below := *d
	below.filters = step.Below
	return &below
}

// destDir leaves out the default excludes, and what the sync itself uses.
type destDir struct {
	*review
	dir       *fsys.DirRef
	protected pathtree.Tree
}

func (r *review) destTop() destDir { return destDir{r, r.plan.Root.Ref, r.Keep.Protected} }

// destDirAt returns a directory of the destination by its slash-separated path.
func (r *review) destDirAt(path string) destDir {
	d := r.destTop()
	for _, name := range pathtree.Split(path) {
		d = d.child(name)
	}
	return d
}

func (d destDir) child(name string) destDir {
	return destDir{d.review, d.dir.Child(name), d.protected[name]}
}

func (d destDir) ref() *fsys.DirRef                 { return d.dir }
func (d destDir) step(entry fsys.Entry) source.Step { return source.Step{Entry: entry, Included: true} }

func (d destDir) list() []fsys.Entry {
	if d.w.Err() != nil || d.dest().Info.Type != fsys.Directory {
		return nil
	}
	entries, _ := d.w.Dest.List(d.dir)
	return entries
}

func (d destDir) isOffLimits(entry fsys.Entry) bool {
	return d.Keep.DefaultExcludes.Match(entry.Name) != "" || d.protected.Ends(entry.Name)
}

func (d destDir) enter(entry fsys.Entry) searchDir {
	if entry.Type != fsys.Directory || d.isOffLimits(entry) || d.dir.Depth >= fsys.MaxDepth {
		return nil
	}
	return d.child(entry.Name)
}

// isEmpty also holds for a volume that has only what its system keeps there.
func (d destDir) isEmpty() bool {
	entries := d.list()
	if d.w.Dest.HasSystemFolders(d.dir, entries) {
		entries = slices.DeleteFunc(entries, func(entry fsys.Entry) bool { return fsys.IsSystemFolder(entry.Name) })
	}
	return !slices.ContainsFunc(entries, func(entry fsys.Entry) bool { return !d.isOffLimits(entry) })
}

// countFiles counts the files and links at any depth, and stops once it has enough.
func (d destDir) countFiles(enough int) (files int) {
	for _, entry := range d.list() {
		if files >= enough {
			break
		}
		if below, isDir := d.enter(entry).(destDir); isDir {
			files += below.countFiles(enough - files)
		} else if entry.Type != fsys.Directory && !d.isOffLimits(entry) {
			files++
		}
	}
	return files
}
