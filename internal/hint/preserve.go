package hint

import (
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// searchBudget bounds the entries of the destination that are looked at for a hint.
const searchBudget = 20_000

type keptEntry struct {
	dir  *fsys.DirRef
	name string
}

// NoteKept is the planner's OnKept.
func (f *Finder) NoteKept(dir *fsys.DirRef, name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.kept) < searchBudget && !f.Keep.PreserveExclude.Empty() {
		f.kept = append(f.kept, keptEntry{dir: dir, name: name})
	}
}

func (f *Finder) preserveSlips(w *work.Worker, p *plan.Plan) []glob.Slip {
	if f.Keep.Preserve.Empty() {
		return nil
	}
	slips := glob.NewSlips(f.Keep.Preserve, p.Root.Ref.Label(""), f.Sources.Dest.Path)
	noteDeletions(slips, slips.Root(), p.Root)
	return confirmed(w, slips, f.Keep.Preserve, p.Root.Ref)
}

func noteDeletions(slips *glob.Slips, state glob.State, dir *plan.Dir) {
	for i := 0; i < len(dir.Nodes) && !state.Dead(); i++ {
		for _, node := range []*plan.Node{dir.Nodes[i].Blocker(), &dir.Nodes[i]} {
			if node != nil && node.Op == plan.Delete {
				slips.Note(state, dir.Ref, node.Name)
			}
			if node != nil && node.Dir != nil {
				noteDeletions(slips, state.Enter(node.Name), node.Dir)
			}
		}
	}
}

func (f *Finder) preserveExcludeSlips(w *work.Worker, p *plan.Plan) []glob.Slip {
	slips := glob.NewSlips(f.Keep.PreserveExclude, p.Root.Ref.Label(""), f.Sources.Dest.Path)
	for _, entry := range f.kept {
		state := slips.Root()
		for _, name := range pathtree.Split(entry.dir.Path()) {
			state = state.Enter(name)
		}
		slips.Note(state, entry.dir, entry.name)
	}
	return confirmed(w, slips, f.Keep.PreserveExclude, p.Root.Ref)
}

// confirmed drops the slips of patterns that match something in the destination after all.
func confirmed(w *work.Worker, slips *glob.Slips, patterns *glob.Set, root *fsys.DirRef) []glob.Slip {
	if len(slips.Found()) > 0 {
		matchAll(w, patterns.Root(), root, new(searchBudget))
	}
	return slips.Found()
}

func matchAll(w *work.Worker, state glob.State, dir *fsys.DirRef, budget *int) {
	if state.Dead() || state.Total() != nil || *budget <= 0 {
		return
	}
	entries, _ := w.Dest.List(dir) // A hint is not worth an error.
	*budget -= len(entries)
	for _, entry := range entries {
		if state.Match(entry.Name) == nil && entry.Type == fsys.Directory {
			matchAll(w, state.Enter(entry.Name), dir.Child(entry.Name), budget)
		}
	}
}
