// Package glob matches paths against patterns and ignore rules, one name at a
// time, in step with a walk. It does no I/O.
package glob

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/pathtree"
)

// The limits of one pattern.
const (
	MaxLength       = 4096
	MaxSegments     = 256
	MaxAlternatives = 1024
	// MaxExpanded bounds the alternatives together, since each costs every name time.
	MaxExpanded = 128 << 10
)

// MaxTotal bounds many patterns together, in segments. Each takes some hundred
// bytes of memory, and braces make a thousand of them from a short line.
const MaxTotal = 400_000

// Budget counts segments towards MaxTotal. Its zero value has spent nothing.
type Budget int

// Parse is the function Parse, and spends what the pattern costs.
func (b *Budget) Parse(text string, dialect Dialect) (*Pattern, error) {
	pattern, err := Parse(text, dialect)
	if err != nil {
		return nil, err
	}
	return pattern, b.Spend(pattern.Cost())
}

// Spend adds a cost, and returns ErrTooMany once the limit is passed.
func (b *Budget) Spend(cost Budget) error {
	*b += cost
	if *b > MaxTotal {
		return ErrTooMany
	}
	return nil
}

// ErrTooMany reports patterns past MaxTotal.
var ErrTooMany = fmt.Errorf("the patterns together pass the limit of %d segments, counting each alternative of braces", MaxTotal)

// Reach says whether a pattern that matches a directory covers what is in it.
type Reach uint8

const (
	// Itself covers only what the pattern matches.
	Itself Reach = iota
	// Contents covers all that is in a matched directory.
	Contents
	// ContentsIfNamed is Contents, unless the last segment holds a wildcard.
	ContentsIfNamed
)

// covers reports whether a pattern that ends in this segment covers the contents.
func (r Reach) covers(lastSegment string) bool {
	return r == Contents || (r == ContentsIfNamed && !strings.ContainsAny(lastSegment, "*?["))
}

// Dialect says how a pattern is read.
type Dialect struct {
	Reach      Reach
	IgnoreCase bool
}

// Pattern is a parsed pattern. It is matched as part of a Set.
type Pattern struct {
	// Text is the pattern as it was written.
	Text    string
	dialect Dialect
	// alternatives has the segments of each spelling that the braces stand for.
	alternatives [][]*segment
}

// Cost returns what the pattern takes of a Budget.
func (p *Pattern) Cost() Budget {
	const bytesPerSegment = 64 // A long one counts as several.
	segments := 0
	for _, alternative := range p.alternatives {
		for _, s := range alternative {
			segments += 1 + (len(s.literal)+len(s.glob))/bytesPerSegment
		}
	}
	return Budget(max(segments, len(p.alternatives)))
}

// Parse reads a pattern: Gradle's syntax, with character classes and braces. An error
// does not repeat the text, and can follow it after a colon.
func Parse(text string, dialect Dialect) (*Pattern, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("it is empty")
	case len(text) > MaxLength:
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", MaxLength)
	}
	slashed := strings.ReplaceAll(Compose(text), `\`, "/")
	spellings, err := expandBraces(slashed)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(spellings, func(spelling string) bool { return len(pathtree.Split(spelling)) > MaxSegments }) {
		return nil, fmt.Errorf("it has more than the limit of %d segments", MaxSegments)
	}
	if spellings[0] != slashed {
		spellings = append(spellings, slashed) // "{a,b}" is also the name spelt so.
	}
	pattern := &Pattern{Text: text, dialect: dialect}
	shared := map[string]*segment{"**": anyDepth}
	for _, spelling := range spellings {
		segments, err := parseSegments(spelling, dialect, shared)
		if err != nil {
			return nil, err
		}
		pattern.alternatives = append(pattern.alternatives, segments)
	}
	return pattern, nil
}

// parseSegments reads one alternative. Shared holds the segments of the others by their
// text, so that a thousand alternatives need not each have their own.
func parseSegments(spelling string, dialect Dialect, shared map[string]*segment) ([]*segment, error) {
	if spelling == "" {
		return nil, nil // The empty half of "{,a}" must not mean everything.
	}
	names := pathtree.Split(spelling)
	if slices.Contains(names, "..") {
		return nil, errors.New(`".." would lead out of the tree`)
	}
	namesDirectory := len(names) == 0 || strings.HasSuffix(spelling, "/")
	if namesDirectory || dialect.Reach.covers(names[len(names)-1]) {
		names = append(names, "**")
	}
	var segments []*segment
	for _, name := range names {
		if shared[name] == nil {
			parsed, err := parseSegment(name, dialect.IgnoreCase)
			if err != nil {
				return nil, err
			}
			shared[name] = parsed
		}
		segments = appendSegment(segments, shared[name])
	}
	return segments, nil
}

// appendSegment keeps "**" from standing twice in a row, which Set relies on.
func appendSegment(segments []*segment, next *segment) []*segment {
	if next == anyDepth && len(segments) > 0 && segments[len(segments)-1] == anyDepth {
		return segments
	}
	return append(segments, next)
}

// Quote returns a pattern for one slash-separated path. No pattern can spell a backslash,
// so that becomes a "?".
func Quote(path string) string {
	if path != "" && strings.TrimSpace(path) == "" {
		return "./" + path // Parse takes blanks alone for an empty pattern.
	}
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]", `\`, "?").Replace(path)
}
