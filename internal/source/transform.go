package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/transform"
)

// binaryProbeSize is how far into a file a NUL marks it as binary.
const binaryProbeSize = 8000

var errBinary = errors.New("binary file")

// transform returns the copy's bytes, or errBinary if they are the file's own.
func (f File) transform(content Content) ([]byte, error) {
	var buffer bytes.Buffer
	if _, err := buffer.ReadFrom(io.LimitReader(content.Reader, binaryProbeSize)); err != nil {
		return nil, err
	}
	isText := bytes.IndexByte(buffer.Bytes(), 0) < 0
	if !isText && f.recipe.Digest() != 0 && hasUTF16Mark(buffer.Bytes()) {
		f.root.tree.utf16.Store(f.Label(), true)
	}
	if !isText && f.recipe.Transform == nil {
		return nil, errBinary
	}
	if content.Info.Size > transform.MaxSize {
		return nil, f.rejection(transform.ErrTooLarge)
	}
	if _, err := buffer.ReadFrom(io.LimitReader(content.Reader, transform.MaxSize)); err != nil {
		return nil, err
	}
	result, err := f.recipe.Apply(buffer.Bytes(), isText)
	if err != nil {
		return nil, f.rejection(err)
	}
	return result, nil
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
	if f.recipe.Digest() != 0 {
		if _, isUTF16 := f.root.tree.utf16.Load(f.Label()); isUTF16 {
			return 0, false
		}
	}
	return f.recipe.Digest().Number(uint64(f.root.Index)).Number(uint64(f.recipe.Perm)), true
}

func (f File) rejection(err error) *report.Refusal {
	terms := f.root.tree.Log.Terms
	if unknown, ok := errors.AsType[transform.UnknownNameError](err); ok {
		return report.Refuse(report.ErrBadSource, f.Label(),
			fmt.Sprintf("%s:%d: %v", f.Label(), unknown.Line, err),
			"add it to "+terms.Spell(option.Expand)+`, or write \$ for a plain dollar`)
	}
	if errors.Is(err, transform.ErrTooLarge) || errors.Is(err, transform.ErrTooManyMatches) {
		return f.refusal(report.ErrLimit, "transform", err, "use "+terms.Spell(option.Matching)+" to transform only some files")
	}
	return f.refusal(errors.Join(report.ErrBadSource, err), "transform", err, "")
}
