// Package transform makes a copy differ from its file: in its name, its mode and its text.
package transform

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"golang.org/x/sync/semaphore"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
)

// Recipe says how a file's copy differs from the file.
type Recipe struct {
	// Perm replaces the permissions, unless zero.
	Perm fs.FileMode
	// Renames apply in turn to the name.
	Renames []Rename
	// Hook, unless nil, has the last word on the bytes.
	Hook *Hook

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

// TokenNames returns the names of the tokens that the recipe replaces, in no order.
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
	r.Hook = cmp.Or(over.Hook, r.Hook)
	if over.digest != 0 {
		r.expand = slices.Concat(r.expand, over.expand)
		r.tokens = slices.Concat(r.tokens, over.tokens)
		r.replace = slices.Concat(r.replace, over.replace)
		r.eol = cmp.Or(over.eol, r.eol)
		r.digest = r.digest.Number(uint64(over.digest))
	}
	return r
}

// Transforms reports whether the copy's bytes may differ from the file's.
func (r *Recipe) Transforms() bool { return r.digest != 0 || r.Hook != nil }

// Digest stands for the rules on text in the record. It is zero if there are none.
func (r *Recipe) Digest() record.Hash { return r.digest }

// docs/guarantees.md states these limits.
const (
	// MaxSize bounds a file that is transformed, before and after.
	MaxSize = 64 << 20
	// maxMatches bounds the matches of one rule in one file.
	maxMatches = 2_000_000
	// The replace rules together may make a text maxGrowth times as long, plus
	// freeGrowth. Rules that double it would otherwise take seconds to reach MaxSize.
	maxGrowth, freeGrowth = 16, 1 << 20
	maxName               = 4096
)

// LimitError reports a name or a text that passes a limit.
type LimitError string

func (e LimitError) Error() string { return string(e) }

var (
	errTooLarge    = LimitError(fmt.Sprintf("it is, or would become, larger than the limit of %d MiB", MaxSize>>20))
	errGrowsTooFar = LimitError(fmt.Sprintf("the replace rules take it past the limit of %d times its size, plus %d MiB", maxGrowth, freeGrowth>>20))
	errNameTooLong = LimitError(fmt.Sprintf("its new name would be longer than the limit of %d bytes", maxName))
	errBadUTF16    = errors.New("it starts as UTF-16 does, but is not valid UTF-16")

	// ErrBinary says that a file's copy has the file's own bytes.
	ErrBinary = errors.New("binary file")
)

// RuleError is the error of a rule or of the hook, and not of reading the file.
type RuleError struct{ Err error }

func (e *RuleError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *RuleError) Unwrap() error { return e.Err }

// Budget bounds the texts that all workers of a run hold at once. Each file gets
// a share by its size. One file at a time may outgrow its share; it then waits
// for nothing else, so the workers cannot block each other for good.
type Budget struct {
	shares, outgrown *semaphore.Weighted
	// kept is separate room for the results of hooks. No one waits for it.
	kept *semaphore.Weighted
}

// NewBudget returns room for one file of MaxSize, or many small ones.
func NewBudget() Budget {
	return Budget{shares: semaphore.NewWeighted(MaxSize), outgrown: semaphore.NewWeighted(1), kept: semaphore.NewWeighted(MaxSize)}
}

// Content is the bytes of a copy. Its holder must release it before it asks for another.
type Content struct {
	Bytes  []byte
	budget Budget
	// share is what it holds of budget.shares, and hasOutgrown says that it holds budget.outgrown.
	share       int64
	hasOutgrown bool
}

// Release gives the content's share back to the budget. It may be called more than once.
func (c *Content) Release() {
	c.budget.shares.Release(c.share)
	if c.hasOutgrown {
		c.budget.outgrown.Release(1)
	}
	*c = Content{budget: c.budget}
}

// probeSize is how far into a file a NUL marks it as binary.
const probeSize = 8000

// Apply reads a file of about the given size, and returns what its copy is to hold. It waits
// until the budget has room. The error is ErrBinary, a *RuleError, or one of reading.
func (r *Recipe) Apply(ctx context.Context, budget Budget, file io.Reader, size int64) (*Content, error) {
	head, err := io.ReadAll(io.LimitReader(file, probeSize))
	if err != nil {
		return nil, err
	}
	isText := looksLikeText(head)
	if !isText && r.Hook == nil {
		return nil, ErrBinary
	}
	if size > MaxSize {
		return nil, &RuleError{errTooLarge}
	}
	const smallestShare = 64 << 10
	content := &Content{budget: budget, share: min(2*size+smallestShare, MaxSize)}
	if err := budget.shares.Acquire(ctx, content.share); err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead)) // ReadFrom then need not grow it.
	buffer.Write(head)
	_, err = buffer.ReadFrom(io.LimitReader(file, MaxSize))
	if err == nil {
		content.Bytes = buffer.Bytes()
		err = r.change(ctx, content, isText)
	}
	if err != nil {
		content.Release()
		return nil, err
	}
	return content, nil
}

// change applies the rules and the hook to c.Bytes. A text that outgrows its share is
// edited again with all the room, one file at a time.
func (r *Recipe) change(ctx context.Context, c *Content, isText bool) (err error) {
	original := c.Bytes
	if len(original) > MaxSize {
		return &RuleError{errTooLarge}
	}
	if isText && r.digest != 0 {
		c.Bytes, err = r.editEncoded(original, int(c.share))
	}
	if _, isPastShare := errors.AsType[LimitError](err); isPastShare && c.share < MaxSize {
		if err := c.budget.outgrown.Acquire(ctx, 1); err != nil {
			return err
		}
		c.hasOutgrown = true
		c.Bytes, err = r.editEncoded(original, MaxSize)
	}
	if err == nil && r.Hook != nil {
		c.Bytes, err = r.Hook.call(c.budget, c.Bytes)
	}
	if err == nil && len(c.Bytes) > MaxSize {
		err = errTooLarge
	}
	if err != nil {
		return &RuleError{err}
	}
	return nil
}

const byteOrderMark = "\ufeff"

// utf16Of returns the encoding that a file's byte order mark names, or nil. It
// keeps the mark as the text's first character.
func utf16Of(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// looksLikeText reports whether the start of a file has no NUL character.
func looksLikeText(head []byte) bool {
	if utf16 := utf16Of(head); utf16 != nil {
		head, _ = utf16.NewDecoder().Bytes(head) // What is invalid becomes U+FFFD.
	}
	return bytes.IndexByte(head, 0) < 0
}

// editEncoded is editText for UTF-16 too, which stays UTF-16.
func (r *Recipe) editEncoded(content []byte, room int) ([]byte, error) {
	utf16 := utf16Of(content)
	if utf16 == nil {
		return r.editText(content, room)
	}
	text, _ := utf16.NewDecoder().Bytes(content)
	edited, err := r.editText(text, room)
	if err != nil || bytes.Equal(edited, text) {
		return content, err
	}
	if again, _ := utf16.NewEncoder().Bytes(text); !bytes.Equal(again, content) {
		return nil, errBadUTF16
	}
	return utf16.NewEncoder().Bytes(edited)
}
