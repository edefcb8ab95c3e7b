package glob

import "strings"

// This file translates the patterns of Git's ignore rules into segments.

// parseIgnorePattern translates Git's wildmatch syntax. That differs from our own in
// its backslash escapes, its POSIX classes, its plain braces, and in matching bytes
// rather than characters.
func parseIgnorePattern(text string) (segments []*segment, ok bool) {
	if !strings.Contains(text, "/") {
		segments = []*segment{anyDepth}
	}
	text = strings.TrimPrefix(text, "/")
	for more := true; more; {
		var next *segment
		next, text, more = parseIgnoreSegment(text)
		if next == nil {
			return nil, false
		}
		if next == anyDepth && !more {
			segments = append(segments, anyName) // "a/**" is what is inside a, without a itself.
		}
		segments = appendSegment(segments, next)
	}
	return segments, true
}

// parseIgnoreSegment reads up to a slash. It returns nil for a segment that can match nothing.
func parseIgnoreSegment(text string) (s *segment, rest string, more bool) {
	var glob strings.Builder
	for rest = text; rest != "" && rest[0] != '/' && !strings.HasPrefix(rest, `\/`); {
		var syntax string
		syntax, rest = translateNext(rest)
		if syntax == "" {
			return nil, "", false
		}
		glob.WriteString(syntax)
	}
	written := bytesAsRunes(text[:len(text)-len(rest)])
	_, rest, more = strings.Cut(rest, "/")
	switch {
	case written == "":
		return nil, "", false
	case len(written) > 1 && glob.String() == "*":
		return anyDepth, rest, more
	}
	s = &segment{literal: written, prefix: written, suffix: written, normalise: bytesAsRunes}
	if first := strings.IndexAny(written, `*?[\`); first >= 0 {
		last := strings.LastIndexAny(written, `*?]\`)
		s.wild = true
		s.literal = "" // In Git a pattern does not match its own spelling.
		s.prefix, s.suffix = written[:first], written[last+1:]
		if strings.Trim(written[first:last+1], "*") != "" {
			s.glob = glob.String()
		}
	}
	return s, rest, more
}

// translateNext gives the first wildcard or plain byte of a text in doublestar's
// syntax, or "" if that is not well formed.
func translateNext(text string) (syntax, rest string) {
	switch text[0] {
	case '*': // A run becomes one star, since doublestar misreads three at the end.
		return "*", strings.TrimLeft(text, "*")
	case '?':
		return "?", text[1:]
	case '[':
		return translateClass(text[1:])
	}
	text = strings.TrimPrefix(text, `\`)
	if text == "" {
		return "", ""
	}
	return escape(text[0]), text[1:]
}

// posixClasses gives the first and last byte of each range. Git's "space" is
// narrower than POSIX's.
var posixClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
	"punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

// cutPosixClass reads "[:name:]" at the start of a text.
func cutPosixClass(text string) (name, rest string, found bool) {
	text, opens := strings.CutPrefix(text, "[:")
	if !opens {
		return "", "", false
	}
	inside, rest, closes := strings.Cut(text, "]")
	name, endsInColon := strings.CutSuffix(inside, ":")
	return name, rest, closes && endsInColon
}

// translateClass is translateNext for the text after a "[". It writes every member as a range.
func translateClass(text string) (syntax, rest string) {
	class := []byte("[")
	addRange := func(low, high byte) { class = append(class, escape(low)+"-"+escape(high)...) }
	if strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^") {
		class = append(class, '!')
		text = text[1:]
	}
	var low byte // what a range would start from, unless zero
	for first := true; first || !strings.HasPrefix(text, "]"); first = false {
		if name, after, isNamed := cutPosixClass(text); isNamed {
			ranges, isKnown := posixClasses[name]
			if !isKnown {
				return "", ""
			}
			for ; ranges != ""; ranges = ranges[2:] {
				addRange(ranges[0], ranges[1])
			}
			text, low = after, 0
			continue
		}
		isRange := low != 0 && len(text) > 1 && text[0] == '-' && text[1] != ']'
		if isRange {
			text = text[1:]
		}
		text = strings.TrimPrefix(text, `\`)
		switch {
		case text == "":
			return "", ""
		case isRange:
			addRange(low, text[0])
			low = 0
		default:
			low = text[0]
			addRange(low, low)
		}
		text = text[1:]
	}
	return string(class) + "]", text[1:]
}

// escape returns one byte as plain text in doublestar's syntax.
func escape(c byte) string {
	if strings.IndexByte(`*?[]{}\-!^`, c) >= 0 {
		return `\` + string(rune(c))
	}
	return string(rune(c))
}

// bytesAsRunes makes each byte of a name one character, since Git matches bytes.
func bytesAsRunes(name string) string {
	if isASCII(name) {
		return name
	}
	runes := make([]rune, len(name))
	for i := range runes {
		runes[i] = rune(name[i])
	}
	return string(runes)
}
