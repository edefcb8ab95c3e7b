package review

import (
	"math"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// The budgets bound the entries that a search reads.
const (
	// firstLook is enough to clear most patterns that are right.
	firstLook = 2_000
	// forVariants is spent on what a pattern that matched nothing was meant to match.
	forVariants = 10_000
	// unbounded is for patterns that get a hint unless they match after all.
	unbounded = math.MaxInt
)

// searchDir is a directory of a source or of the destination, as a search sees it.
type searchDir interface {
	ref() *fsys.DirRef
	list() []fsys.Entry
	// enter returns nil for an entry that is not searched.
	enter(entry fsys.Entry) searchDir
}

// search finds the first path that each of some patterns matches.
type search struct {
	// counts, unless nil, says which entries count as a match.
	counts   func(searchDir, fsys.Entry) bool
	budget   int
	examples []string
	missing  int
}

// firstMatches returns a path for each pattern, or "" if none was found.
func firstMatches(top searchDir, patterns []*glob.Pattern, budget int, counts func(searchDir, fsys.Entry) bool) []string {
	s := search{counts: counts, budget: budget, examples: make([]string, len(patterns)), missing: len(patterns)}
	if len(patterns) > 0 {
		s.in(top, glob.NewSet(patterns).Root())
	}
	return s.examples
}

func (s *search) in(dir searchDir, state glob.State) {
	entries := dir.list()
	s.budget -= len(entries)
	for _, entry := range entries {
		for index := range state.Matches(entry.Name) {
			if s.examples[index] == "" && (s.counts == nil || s.counts(dir, entry)) {
				s.examples[index] = dir.ref().PathOf(entry.Name)
				s.missing--
			}
		}
	}
	for _, entry := range entries {
		if s.missing == 0 || s.budget <= 0 || dir.ref().Depth >= fsys.MaxDepth {
			return
		}
		if entry.Type == fsys.File {
			continue
		}
		stateBelow := state.Enter(entry.Name)
		if !s.mayFindMore(stateBelow) {
			continue
		}
		if below := dir.enter(entry); below != nil {
			s.in(below, stateBelow)
		}
	}
}

func (s *search) mayFindMore(state glob.State) bool {
	for index := range state.Live() {
		if s.examples[index] == "" {
			return true
		}
	}
	return false
}

// sourceDir leaves out the directories that are excluded. Here and in destDir, a hint is not worth an error.
type sourceDir struct {
	w       *work.Worker
	tree    *source.Tree
	root    *source.Root
	filters source.Filters
	// pastIncludes lets the search into directories in which no include can match.
	pastIncludes bool
}

func (d *sourceDir) ref() *fsys.DirRef { return d.filters.Ref }

func (d *sourceDir) list() []fsys.Entry {
	if d.root.File != "" {
		return []fsys.Entry{{Name: d.root.File, Type: fsys.File}}
	}
	if d.w.Err() != nil || d.filters.ReadGitignore(&d.w.Source) != nil {
		return nil
	}
	entries, _ := d.w.Source.List(d.filters.Ref)
	return entries
}

func (d *sourceDir) enter(entry fsys.Entry) searchDir {
	isFollowed := entry.Type == fsys.Symlink && d.root.Symlinks == option.SymlinksFollow
	if (entry.Type != fsys.Directory && !isFollowed) || d.filters.Exclusion(entry.Name, true).Excludes() {
		return nil
	}
	below := *d
	below.filters = d.filters.Enter(entry.Name)
	if isFollowed {
		target, err := d.filters.Resolve(entry.Name)
		if err != nil || target.Info.Type != fsys.Directory || identity.Loops(d.filters.Ref, target) {
			return nil
		}
		below.filters.Ref.At = target
	}
	if below.filters.AllExcluded() || (below.filters.NothingSelectable() && !d.pastIncludes) {
		return nil
	}
	if self, err := below.filters.Identify(d.w); err != nil || d.tree.IsOutput(self) {
		return nil
	}
	return &below
}

// isSelected and isPassedOver pick, in a source, the entries that the includes do and do not select.
func isSelected(dir searchDir, entry fsys.Entry) bool {
	filters := &dir.(*sourceDir).filters
	return filters.Includes(entry.Name) && !filters.Exclusion(entry.Name, entry.Type == fsys.Directory).Excludes()
}

func isPassedOver(dir searchDir, entry fsys.Entry) bool {
	filters := &dir.(*sourceDir).filters
	return !filters.Includes(entry.Name) && !filters.Exclusion(entry.Name, entry.Type == fsys.Directory).Excludes()
}

func isSelectedFile(dir searchDir, entry fsys.Entry) bool {
	return entry.Type != fsys.Directory && isSelected(dir, entry)
}

type destDir struct {
	w      *work.Worker
	dir    *fsys.DirRef
	closed option.DefaultExcludes
}

func (d destDir) ref() *fsys.DirRef { return d.dir }

func (d destDir) list() []fsys.Entry {
	if d.w.Err() != nil {
		return nil
	}
	entries, _ := d.w.Dest.List(d.dir)
	return entries
}

func (d destDir) enter(entry fsys.Entry) searchDir {
	if entry.Type != fsys.Directory || d.closed.Match(entry.Name) != "" {
		return nil
	}
	d.dir = d.dir.Child(entry.Name)
	return d
}
