// Package transform makes a copy differ from its file: in its name, its mode and its text.
package transform

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
)

// Recipe says how a file's copy differs from the file.
type Recipe struct {
	// Perm replaces the permissions, unless zero.
	Perm      fs.FileMode
	Renames   []Rename
	Transform func([]byte) ([]byte, error)

	expand, tokens values
	replace        []Replace
	eol            option.EOL
	// digest stands for the four rules above in the record. It is zero if there are none.
	digest record.Hash
}

// TextRecipe returns the recipe for some rules on text. A nil map asks for no replacing at all.
func TextRecipe(expand, tokens map[string]string, replace []Replace, eol option.EOL) Recipe {
	r := Recipe{replace: replace, eol: eol}
	if expand != nil {
		r.expand = values{expand}
		r.digest = hashMap(r.digest.Text("expand"), expand)
	}
	if tokens != nil {
		r.tokens = values{tokens}
		r.digest = hashMap(r.digest.Text("tokens"), tokens)
	}
	for _, rule := range replace {
		r.digest = r.digest.Text("match").Text(rule.match.String()).Text(rule.to)
	}
	if eol != "" {
		r.digest = r.digest.Text("eol").Text(string(eol))
	}
	return r
}

func hashMap(hash record.Hash, m map[string]string) record.Hash {
	hash = hash.Number(uint64(len(m)))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		hash = hash.Text(name).Text(m[name])
	}
	return hash
}

func (r *Recipe) TokenNames() (names []string) {
	for _, tokens := range r.tokens {
		names = slices.AppendSeq(names, maps.Keys(tokens))
	}
	return names
}

// With returns the recipe with another laid over it.
func (r Recipe) With(over Recipe) Recipe {
	r.Perm = cmp.Or(over.Perm, r.Perm)
	if len(over.Renames) > 0 {
		r.Renames = slices.Concat(r.Renames, over.Renames)
	}
	if over.Transform != nil {
		r.Transform = over.Transform
	}
	if over.digest != 0 {
		r.expand = slices.Concat(r.expand, over.expand)
		r.tokens = slices.Concat(r.tokens, over.tokens)
		r.replace = slices.Concat(r.replace, over.replace)
		r.eol = cmp.Or(over.eol, r.eol)
		r.digest = r.digest.Number(uint64(over.digest))
	}
	return r
}

func (r *Recipe) Transforms() bool { return r.digest != 0 || r.Transform != nil }

// Digest stands for the rules on text in the record. It is zero if there are none.
func (r *Recipe) Digest() record.Hash { return r.digest }
