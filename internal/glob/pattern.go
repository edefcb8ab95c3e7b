// Package glob matches paths against patterns and ignore rules, one name at a
// time, in step with a walk. It does no I/O.
package glob

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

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

func (b *Budget) Parse(text string, dialect Dialect) (*Pattern, error) {
	pattern, err := Parse(text, dialect)
	if err != nil {
		return nil, err
	}
	return pattern, b.Spend(pattern.Cost())
}

func (b *Budget) Spend(cost Budget) error {
	*b += cost
	if *b > MaxTotal {
		return ErrTooMany
	}
	return nil
}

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

func (r Reach) covers(lastSegment string) bool {
	return r == Contents || (r == ContentsIfNamed && !strings.ContainsAny(lastSegment, "*?["))
}

type Dialect struct {
	Reach      Reach
	IgnoreCase bool
}

type Pattern struct {
	Text         string
	dialect      Dialect
	alternatives [][]*segment
}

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

func parseSegments(spelling string, dialect Dialect, shared map[string]*segment) ([]*segment, error) {
	if spelling == "" {
		return nil, nil // The empty half of "{,a}" must not mean everything.
	}
	names := pathtree.Split(spelling)
	if slices.Contains(names, "..") {
		return nil, errors.New(`".." would lead out of the tree`)
	}
	if len(names) == 0 || strings.HasSuffix(spelling, "/") || dialect.Reach.covers(names[len(names)-1]) {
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

func Quote(path string) string {
	if path != "" && strings.TrimSpace(path) == "" {
		return "./" + path // Parse takes blanks alone for an empty pattern.
	}
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]", `\`, "?").Replace(path)
}

var errUnclosedClass = errors.New(`a "[" is not closed (a literal one is "[[]")`)

// piece is text without braces, and the pieces that may follow it.
type piece struct {
	text string
	next []*piece
}

// expandBraces lists what a pattern's braces stand for. It is done once, and
// capped, because matching braces directly takes exponential time. Nothing is
// spelt until all is counted, so each spelling is copied once at most.
func expandBraces(pattern string) ([]string, error) {
	first := &piece{}
	if _, _, _, err := readSequence(first, pattern, "{["); err != nil {
		return nil, err
	}
	var spellings []string
	size := 0
	fits := first.spell(make([]byte, 0, len(pattern)), func(spelling []byte) bool {
		spellings, size = append(spellings, string(spelling)), size+len(spelling)
		return size <= MaxExpanded
	})
	if !fits {
		return nil, fmt.Errorf("its braces expand to more than the limit of %d KiB", MaxExpanded>>10)
	}
	return spellings, nil
}

// readSequence hangs text on a piece, up to its end or, if special holds them,
// up to a comma or closing brace of its own level. It counts the spellings.
func readSequence(first *piece, text, special string) (last *piece, count int, rest string, err error) {
	for last, count = first, 1; ; {
		n, err := plainLength(text, special)
		if err != nil {
			return nil, 0, "", err
		}
		last.text, text = text[:n], text[n:]
		if !strings.HasPrefix(text, "{") {
			return last, count, text, nil
		}
		var options int
		last, options, text, err = readGroup(last, text[1:])
		if err != nil {
			return nil, 0, "", err
		}
		count *= options
		if count > MaxAlternatives {
			return nil, 0, "", fmt.Errorf("its braces give more than the limit of %d alternatives", MaxAlternatives)
		}
	}
}

func readGroup(before *piece, text string) (after *piece, count int, rest string, err error) {
	after = &piece{}
	for {
		first := &piece{}
		last, spellings, rest, err := readSequence(first, text, "{[,}")
		switch {
		case err != nil:
			return nil, 0, "", err
		case rest == "":
			return nil, 0, "", errors.New(`a "{" is not closed (a literal one is "[{]")`)
		}
		before.next, last.next = append(before.next, first), []*piece{after}
		count += spellings
		text = rest[1:]
		if rest[0] == '}' {
			return after, count, text, nil
		}
	}
}

func plainLength(text, special string) (int, error) {
	for n := 0; ; {
		at := strings.IndexAny(text[n:], special)
		if at < 0 {
			return len(text), nil
		}
		n += at
		if text[n] != '[' {
			return n, nil
		}
		_, end := classBounds(text[n:])
		if end < 0 {
			return 0, errUnclosedClass
		}
		n += end
	}
}

// spell yields every spelling that starts with head and goes on with p, until told to stop.
func (p *piece) spell(head []byte, yield func([]byte) bool) bool {
	head = append(head, p.text...)
	if p.next == nil {
		return yield(head)
	}
	for _, next := range p.next {
		if !next.spell(head, yield) {
			return false
		}
	}
	return true
}

type segment struct {
	// literal is the name that is spelt exactly as the segment is.
	literal string
	// prefix and suffix are the plain text around the wildcards.
	prefix, suffix string
	// inner is plain text between two of them, which spares most names the full match.
	inner string
	// wild says that there is a wildcard, and glob is the segment in doublestar's
	// syntax, unless one star between prefix and suffix is all there is to it.
	wild bool
	glob string
	// normalise, unless nil, is applied to a name first.
	normalise func(string) string
}

var (
	anyDepth = &segment{literal: "**"}
	anyName  = &segment{literal: "*", wild: true}

	braceEscaper = strings.NewReplacer("{", `\{`, "}", `\}`)
)

func parseSegment(text string, ignoreCase bool) (*segment, error) {
	if strings.Trim(text, "*") == "" {
		return anyName, nil
	}
	s, syntax := &segment{}, text
	if ignoreCase {
		s.normalise = FoldCase
		text, syntax = FoldCase(text), foldClasses(text)
	} else if strings.ContainsRune(text, utf8.RuneError) {
		s.normalise = separateInvalidBytes
		text = separateInvalidBytes(text)
		syntax = text
	}
	s.literal, s.prefix, s.suffix = text, text, text
	first, last := strings.IndexAny(text, "*?["), strings.LastIndexAny(text, "*?[]")
	if first < 0 {
		return s, nil
	}
	s.wild, s.prefix, s.suffix = true, text[:first], text[last+1:]
	if strings.Trim(text[first:last+1], "*") != "" {
		if strings.HasSuffix(syntax, "**") { // doublestar wants a character for a third star at the end.
			syntax = strings.TrimRight(syntax, "*") + "*"
		}
		s.glob = braceEscaper.Replace(syntax)
		between := strings.TrimLeft(text[first:last+1], "*?")
		s.inner = between[:max(0, strings.IndexAny(between, "*?["))]
		if !doublestar.ValidatePattern(s.glob) {
			return nil, errUnclosedClass
		}
	}
	return s, nil
}

func (s *segment) matches(name string) bool {
	if s.normalise != nil {
		name = s.normalise(name)
	}
	switch {
	case !s.wild:
		return name == s.literal
	case len(name) < len(s.prefix)+len(s.suffix), !strings.HasSuffix(name, s.suffix), !strings.HasPrefix(name, s.prefix),
		s.inner != "" && !strings.Contains(name, s.inner):
		return false
	}
	return s.glob == "" || name == s.literal || doublestar.MatchUnvalidated(s.glob, name)
}

// Compose gives the composed and the decomposed form of an accent one spelling.
func Compose(text string) string {
	if isASCII(text) {
		return text
	}
	return norm.NFC.String(text)
}

// FoldCase maps the spellings of a name that differ only in case to one.
func FoldCase(name string) string {
	if isASCII(name) {
		return strings.ToLower(name)
	}
	return strings.Map(foldRune, separateInvalidBytes(name))
}

func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// separateInvalidBytes gives each byte that is not UTF-8 a private character of
// its own, since doublestar finds all such bytes equal.
func separateInvalidBytes(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	const privateUse = 0x10fe00
	var runes []rune
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 {
			r = privateUse + rune(name[0])
		}
		runes, name = append(runes, r), name[size:]
	}
	return string(runes)
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// classBounds finds, in text that starts with "[", where ranges may begin and
// the closing "]", or -1. A "]" that comes first is a member.
func classBounds(text string) (start, end int) {
	start = 1
	if strings.HasPrefix(text, "[!") || strings.HasPrefix(text, "[^") {
		start++
	}
	if strings.HasPrefix(text[start:], "]") {
		start++
	}
	end = strings.IndexByte(text[start:], ']')
	if end < 0 {
		return start, -1
	}
	return start, start + end
}

// foldClasses is FoldCase for a segment. To fold just the ends of a range would
// change what lies between them: "[A-z]" holds "_", and "[a-z]" does not.
func foldClasses(text string) string {
	var folded strings.Builder
	for open := strings.IndexByte(text, '['); open >= 0; open = strings.IndexByte(text, '[') {
		start, end := classBounds(text[open:])
		if end < 0 {
			break
		}
		folded.WriteString(FoldCase(text[:open+start]))
		for members := []rune(separateInvalidBytes(text[open+start : open+end])); len(members) > 0; {
			if len(members) < 3 || members[1] != '-' {
				folded.WriteRune(foldRune(members[0]))
				members = members[1:]
				continue
			}
			folded.WriteString(foldRange(members[0], max(members[0], members[2])))
			members = members[3:]
		}
		text = text[open+end:]
	}
	return folded.String() + FoldCase(text)
}

// foldRange keeps a range, and adds the lower case of its capitals. Beyond
// ASCII it knows them only if both ends are capitals of one alphabet.
func foldRange(low, high rune) string {
	ranges := []rune{low, '-', high}
	if low <= unicode.MaxASCII {
		low, high = max(low, 'A'), min(high, 'Z')
	}
	shift := foldRune(low) - low
	areCapitals := shift != 0 && foldRune(high) == high+shift
	if low <= high && areCapitals {
		ranges = append(ranges, low+shift, '-', high+shift)
	}
	return string(ranges)
}
