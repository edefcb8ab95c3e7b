package glob

import (
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// segment is the part of a pattern that matches one name.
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
	// anyDepth is "**", and anyName "*". Each is told by its address.
	anyDepth = &segment{literal: "**"}
	anyName  = &segment{literal: "*", wild: true}

	braceEscaper = strings.NewReplacer("{", `\{`, "}", `\}`)
)

// parseSegment reads a segment that has no braces to expand, and is not "**".
func parseSegment(text string, ignoreCase bool) (*segment, error) {
	if strings.Trim(text, "*") == "" {
		return anyName, nil
	}
	s, syntax := &segment{}, text
	if ignoreCase {
		s.normalise = FoldCase
		syntax = foldClasses(text)
		text = FoldCase(text)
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
	s.wild = true
	s.prefix, s.suffix = text[:first], text[last+1:]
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

// matches expects a composed name. It tries the cheap tests first.
func (s *segment) matches(name string) bool {
	if s.normalise != nil {
		name = s.normalise(name)
	}
	if !s.wild {
		return name == s.literal
	}
	hasEnds := len(name) >= len(s.prefix)+len(s.suffix) && strings.HasSuffix(name, s.suffix) && strings.HasPrefix(name, s.prefix)
	if !hasEnds || (s.inner != "" && !strings.Contains(name, s.inner)) {
		return false
	}
	return s.glob == "" || name == s.literal || doublestar.MatchUnvalidated(s.glob, name)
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
