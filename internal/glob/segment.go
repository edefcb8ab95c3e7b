package glob

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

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
