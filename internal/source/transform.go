package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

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
	Perm           fs.FileMode
	Expand, Tokens Values
	Transform      func([]byte) ([]byte, error)
}

// Values is maps of names to replacements, of which the later override the earlier.
type Values []map[string]string

// NewValues makes Values of one map. A nil map asks for no replacing at all.
func NewValues(values map[string]string) Values {
	if values == nil {
		return nil
	}
	return Values{values}
}

func (v Values) lookup(name []byte) (string, bool) {
	for _, values := range slices.Backward(v) {
		if value, ok := values[string(name)]; ok {
			return value, true
		}
	}
	return "", false
}

// With returns the recipe with another laid over it.
func (r Recipe) With(over Recipe) Recipe {
	r.Perm = cmp.Or(over.Perm, r.Perm)
	r.Expand, r.Tokens = slices.Concat(r.Expand, over.Expand), slices.Concat(r.Tokens, over.Tokens)
	if over.Transform != nil {
		r.Transform = over.Transform
	}
	return r
}

func (r *Recipe) transforms() bool { return len(r.Expand)+len(r.Tokens) > 0 || r.Transform != nil }

// transform returns the copy's bytes, or errBinary if they are the file's own.
func (f File) transform(content Content) ([]byte, error) {
	recipe := f.recipe
	var text bytes.Buffer
	if _, err := text.ReadFrom(io.LimitReader(content.Reader, binaryProbeSize)); err != nil {
		return nil, err
	}
	isText := bytes.IndexByte(text.Bytes(), 0) < 0
	if !isText && recipe.Transform == nil {
		return nil, errBinary
	}
	if content.Info.Size > MaxTransformSize {
		return nil, f.rejection(errTooLarge)
	}
	if _, err := text.ReadFrom(io.LimitReader(content.Reader, MaxTransformSize)); err != nil {
		return nil, err
	}
	result, err := text.Bytes(), error(nil)
	if isText && len(recipe.Expand) > 0 {
		result, err = expand(result, recipe.Expand)
	}
	if isText && len(recipe.Tokens) > 0 && err == nil {
		result, err = replaceTokens(result, recipe.Tokens)
	}
	if recipe.Transform != nil && err == nil {
		result, err = recipe.Transform(result)
	}
	if err != nil {
		return nil, f.rejection(err)
	}
	return result, nil
}

func (f File) rejection(err error) *report.Refusal {
	if unknown, ok := errors.AsType[unknownName](err); ok {
		return report.Refuse(report.ErrBadSource, f.Label(),
			fmt.Sprintf("%s:%d: %v", f.Label(), unknown.line, err), `add it to expand, or write \$ for a plain dollar`)
	}
	if errors.Is(err, errTooLarge) {
		return f.refusal(report.ErrLimit, "transform", err, "use matching to transform only some files")
	}
	return f.refusal(errors.Join(report.ErrBadSource, err), "transform", err, "")
}
