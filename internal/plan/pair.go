package plan

import (
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/source"
)

// pair is one name, as it is wanted and as it was found. Either may be nil.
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
