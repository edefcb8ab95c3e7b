package source

import (
	"maps"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/work"
)

// searchBudget bounds the entries that are read in search of what an include
// that matched nothing was meant to match.
const searchBudget = 20_000

func (r *Root) slipsIn(patterns *glob.Set) *glob.Slips {
	return glob.NewSlips(patterns, r.Path, r.At.Path, r.tree.Dest.Path)
}

// ExcludeSlips returns the slips in the exclude patterns. The walk must have ended.
func (t *Tree) ExcludeSlips() []glob.Slip {
	unmatched := t.unmatched(func(r *Root) *glob.Set { return r.Exclude })
	var slips []glob.Slip
	for _, root := range t.Roots {
		slips = append(slips, root.slips.Found()...)
	}
	return firstOfEach(slips, unmatched)
}

// IncludeSlips returns the slips in the include patterns. The walk must have
// ended. It had no reason to go where a variant may match, so if an include
// matched nothing, the sources are read again.
func (t *Tree) IncludeSlips(w *work.Worker) []glob.Slip {
	unmatched := t.unmatched(func(r *Root) *glob.Set { return r.Include })
	if !slices.Contains(slices.Collect(maps.Values(unmatched)), true) {
		return nil
	}
	var slips []glob.Slip
	for _, root := range t.Roots {
		if root.File == "" {
			search := slipSearch{slips: root.slipsIn(root.Include), budget: searchBudget}
			search.in(w, root.Scope, search.slips.Root())
			slips = append(slips, search.slips.Found()...)
		}
	}
	return firstOfEach(slips, unmatched)
}

// unmatched says of each pattern whether it matched nothing in any source.
func (t *Tree) unmatched(patterns func(*Root) *glob.Set) map[string]bool {
	all := map[string]bool{}
	for _, root := range t.Roots {
		for text, unmatched := range patterns(root).Unmatched() {
			soFar, seen := all[text]
			all[text] = unmatched && (soFar || !seen)
		}
	}
	return all
}

func firstOfEach(slips []glob.Slip, wanted map[string]bool) []glob.Slip {
	return slices.DeleteFunc(slips, func(slip glob.Slip) bool {
		defer delete(wanted, slip.Pattern)
		return !wanted[slip.Pattern]
	})
}

type slipSearch struct {
	slips  *glob.Slips
	budget int
}

func (s *slipSearch) in(w *work.Worker, scope Scope, variants glob.State) {
	if variants.Dead() || s.budget <= 0 || w.Err() != nil || scope.exclude.Total() != nil {
		return
	}
	if scope.Ref.Parent != nil {
		if dir, err := scope.Identify(w); err != nil || scope.root.tree.IsOutput(dir) {
			return
		}
	}
	listing, err := w.Source.List(scope.Ref)
	if err != nil || scope.ReadGitignore(&w.Source) != nil {
		return // A hint is not worth an error.
	}
	s.budget -= len(listing)
	for _, entry := range listing {
		isDir := entry.Type == fsys.Directory
		if scope.Exclusion(entry.Name, isDir).Excludes() {
			continue
		}
		if !scope.Includes(entry.Name) {
			s.slips.Note(variants, scope.Ref, entry.Name)
		}
		if isDir {
			s.in(w, scope.Enter(entry.Name), variants.Enter(entry.Name))
		}
	}
}
