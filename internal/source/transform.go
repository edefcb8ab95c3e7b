package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
)

// MaxTransformSize bounds a file that is transformed, before and after, since
// that is done in memory.
const MaxTransformSize = 64 << 20

// binaryProbeSize is how far into a file a NUL marks it as binary.
const binaryProbeSize = 8000

var (
	errBinary   = errors.New("binary file")
	errTooLarge = fmt.Errorf("it is, or would become, larger than the limit of %d MiB", MaxTransformSize>>20)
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
		r.digest = r.digest.Text("replace").Text(rule.match.String()).Text(rule.template)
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

func (r *Recipe) transforms() bool { return r.digest != 0 || r.Transform != nil }

// editText applies the rules on text, in their fixed order.
func (r *Recipe) editText(text []byte) (_ []byte, err error) {
	if len(r.expand) > 0 {
		text, err = expand(text, r.expand)
		if err != nil {
			return nil, err
		}
	}
	if len(r.tokens) > 0 {
		text, err = replaceTokens(text, r.tokens)
		if err != nil {
			return nil, err
		}
	}
	for _, rule := range r.replace {
		text, err = rule.apply(text)
		if err != nil {
			return nil, err
		}
	}
	return setLineEndings(text, r.eol), nil
}

// transform returns the copy's bytes, or errBinary if they are the file's own.
func (f File) transform(content Content) ([]byte, error) {
	var buffer bytes.Buffer
	if _, err := buffer.ReadFrom(io.LimitReader(content.Reader, binaryProbeSize)); err != nil {
		return nil, err
	}
	isText := bytes.IndexByte(buffer.Bytes(), 0) < 0
	if !isText && f.recipe.digest != 0 && hasUTF16Mark(buffer.Bytes()) {
		f.root.tree.utf16.Store(f.Label(), true)
	}
	if !isText && f.recipe.Transform == nil {
		return nil, errBinary
	}
	if content.Info.Size > MaxTransformSize {
		return nil, f.rejection(errTooLarge)
	}
	if _, err := buffer.ReadFrom(io.LimitReader(content.Reader, MaxTransformSize)); err != nil {
		return nil, err
	}
	result, err := f.recipe.apply(buffer.Bytes(), isText)
	if err != nil {
		return nil, f.rejection(err)
	}
	return result, nil
}

func (r *Recipe) apply(content []byte, isText bool) (_ []byte, err error) {
	if len(content) > MaxTransformSize {
		return nil, errTooLarge
	}
	if isText {
		content, err = r.editText(content)
	}
	if err == nil && r.Transform != nil {
		content, err = r.Transform(content)
	}
	if err == nil && len(content) > MaxTransformSize {
		return nil, errTooLarge
	}
	return content, err
}

func hasUTF16Mark(text []byte) bool {
	return bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff"))
}

// PassedOverAsUTF16 returns the labels of the files whose text was left as it
// is because it is UTF-16, sorted.
func (t *Tree) PassedOverAsUTF16() (labels []string) {
	for label := range t.utf16.Range {
		labels = append(labels, label.(string))
	}
	slices.Sort(labels)
	return labels
}

// Digest stands for the file's source and its recipe in the record. There is
// none if a hook has a say, nor if the file must be read for a hint to be given.
func (f File) Digest() (digest record.Hash, ok bool) {
	if f.recipe.Transform != nil {
		return 0, false
	}
	if f.recipe.digest != 0 {
		if _, isUTF16 := f.root.tree.utf16.Load(f.Label()); isUTF16 {
			return 0, false
		}
	}
	return f.recipe.digest.Number(uint64(f.root.Index)).Number(uint64(f.recipe.Perm)), true
}

func (f File) rejection(err error) *report.Refusal {
	terms := f.root.tree.Log.Terms
	if unknown, ok := errors.AsType[unknownName](err); ok {
		return report.Refuse(report.ErrBadSource, f.Label(),
			fmt.Sprintf("%s:%d: %v", f.Label(), unknown.line, err),
			"add it to "+terms.Spell(option.Expand)+`, or write \$ for a plain dollar`)
	}
	if errors.Is(err, errTooLarge) || errors.Is(err, errTooManyMatches) {
		return f.refusal(report.ErrLimit, "transform", err, "use "+terms.Spell(option.Matching)+" to transform only some files")
	}
	return f.refusal(errors.Join(report.ErrBadSource, err), "transform", err, "")
}
