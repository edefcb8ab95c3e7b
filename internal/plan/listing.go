package plan

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file lists one directory on both sides, and pairs the names up.

// looksUpByName reports whether the plan can do without the directory's listing,
// so that its cost follows the names that matter.
func (p *planner) looksUpByName(v *visit) bool {
	return v.scope != nil || (v.keep.noDelete && p.sources.Listed())
}

// list returns what the sources give in a directory, and what the destination has there.
func (p *planner) list(w *work.Worker, v *visit) (wanted []source.Entry, found []fsys.Entry, err error) {
	if !v.IsNew() && !p.looksUpByName(v) {
		w.Both(
			func(w *work.Worker) { found, err = w.Dest.List(v.Ref) },
			func(w *work.Worker) { wanted = v.wanted.Read(w) },
		)
		return wanted, found, err
	}
	wanted = v.wanted.Read(w)
	if v.IsNew() {
		return wanted, nil, nil
	}
	if v.scope != nil {
		found, err = p.pickInScope(w, v, wanted)
		return wanted, found, err
	}
	found, err = w.Dest.Pick(v.Ref, func(yield func(string) bool) {
		for _, entry := range wanted {
			if !yield(entry.Name) {
				return
			}
		}
	})
	return wanted, found, err
}

// pickInScope returns the destination's entries that are in the scope. It reads the whole
// directory only where a deletion depends on that.
func (p *planner) pickInScope(w *work.Worker, v *visit, wanted []source.Entry) ([]fsys.Entry, error) {
	found, err := w.Dest.Pick(v.Ref, maps.Keys(v.scope))
	if err != nil || p.Limits.NoRemovals {
		return found, err
	}
	// On a volume that folds names, a stale "a" that is found may really be a wanted "A".
	mayBeAnother := func(both pair) bool { return both.want == nil && answersToOtherSpelling(w, v.Dir, both.have.Name) }
	if !v.isStale() && !slices.ContainsFunc(pairUp(wanted, found), mayBeAnother) {
		return found, nil
	}
	all, err := w.Dest.List(v.Ref)
	isWanted := map[string]bool{}
	for _, entry := range wanted {
		isWanted[fold(entry.Name)] = true
	}
	count := len(all)
	found = slices.DeleteFunc(all, func(e fsys.Entry) bool { return !v.scope.Has(e.Name) && !isWanted[fold(e.Name)] })
	if len(found) < count {
		v.holdsKept.Store(true)
	}
	return found, err
}

// answersToOtherSpelling reports whether an entry can also be reached in another case, or with its accents composed otherwise.
func answersToOtherSpelling(w *work.Worker, dir *Dir, name string) bool {
	entry, err := w.Dest.Stat(dir.Ref, name)
	if err != nil {
		return false
	}
	for _, other := range [...]string{strings.ToUpper(name), strings.ToLower(name), norm.NFC.String(name), norm.NFD.String(name)} {
		if other == name {
			continue
		}
		info, err := w.Dest.Stat(dir.Ref, other)
		if err == nil && (info.ID == entry.ID || !dir.Volume.IDs.Unique()) {
			return true
		}
	}
	return false
}

// pair is what the sources give under a name, and what the destination has. Either may be nil.
type pair struct {
	want *source.Entry
	have *fsys.Entry
}

func (p pair) found() fsys.Entry {
	if p.have == nil {
		return fsys.Entry{}
	}
	return *p.have
}

// pairUp merges two sorted listings.
func pairUp(wanted []source.Entry, found []fsys.Entry) []pair {
	pairs := make([]pair, 0, max(len(wanted), len(found)))
	for len(wanted) > 0 || len(found) > 0 {
		var next pair
		wantedIsNext := len(found) == 0 || (len(wanted) > 0 && wanted[0].Name <= found[0].Name)
		if wantedIsNext {
			next.want, wanted = &wanted[0], wanted[1:]
		}
		if len(found) > 0 && (next.want == nil || next.want.Name == found[0].Name) {
			next.have, found = &found[0], found[1:]
		}
		pairs = append(pairs, next)
	}
	return pairs
}

// pairFolded joins a wanted "A" with a found "a" where the volume takes them for
// one name. Otherwise the file would be written as "A" and then deleted as "a".
// The volume itself is asked, by whether the unlisted name exists.
func pairFolded(pairs []pair, exists func(name string) bool) []pair {
	if !slices.ContainsFunc(pairs, func(p pair) bool { return p.want == nil }) ||
		!slices.ContainsFunc(pairs, func(p pair) bool { return p.have == nil }) {
		return pairs
	}
	unwanted := map[string]*pair{}
	for i, p := range pairs {
		if p.want == nil {
			unwanted[fold(p.have.Name)] = &pairs[i]
		}
	}
	for i, p := range pairs {
		if p.want == nil || p.have != nil {
			continue
		}
		if twin := unwanted[fold(p.want.Name)]; twin != nil && exists(p.want.Name) {
			pairs[i].have, twin.have = twin.have, nil
			// HFS+ lists every accent decomposed, so a rename would never show.
			if SameButForAccents(p.want.Name, pairs[i].have.Name) {
				pairs[i].have = &fsys.Entry{Name: p.want.Name, Type: pairs[i].have.Type}
			}
		}
	}
	return slices.DeleteFunc(pairs, func(p pair) bool { return p == pair{} })
}

func fold(name string) string { return glob.FoldCase(norm.NFD.String(name)) }

// SameButForAccents reports whether two names differ at most in how their accents are composed.
func SameButForAccents(a, b string) bool { return norm.NFD.String(a) == norm.NFD.String(b) }
