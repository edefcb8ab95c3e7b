package glob

import "strings"

// This file translates Git's wildmatch syntax into segments. Git differs from
// our own patterns in its backslash escapes, its POSIX classes, its plain
// braces, and in matching bytes rather than characters.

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
	var b segmentBuilder
	for text != "" && !more {
		c := text[0]
		text = text[1:]
		if c == '\\' {
			if text == "" {
				return nil, "", false
			}
			more = b.addByte(text[0])
			text = text[1:]
			continue
		}
		switch c {
		case '*': // A run becomes one star, since doublestar misreads three at the end.
			after := strings.TrimLeft(text, "*")
			b.stars = 1 + len(text) - len(after)
			b.addWildcard("*")
			text = after
		case '?':
			b.addWildcard("?")
		case '[':
			class, after := parseIgnoreClass(text)
			if class == "" {
				return nil, "", false
			}
			b.addWildcard(class)
			text = after
		default:
			more = b.addByte(c)
		}
	}
	return b.segment(), text, more
}

// segmentBuilder collects the parts of a segment.
type segmentBuilder struct {
	// glob is all of it in doublestar's syntax, and plain the text since the last wildcard.
	glob, plain strings.Builder
	prefix      string
	wildcards   int
	// stars is the length of the latest run of stars.
	stars int
}

func (b *segmentBuilder) addWildcard(syntax string) {
	if b.wildcards == 0 {
		b.prefix = b.plain.String()
	}
	b.wildcards++
	b.plain.Reset()
	b.glob.WriteString(syntax)
}

// addByte adds a plain byte, unless it is the slash that ends the segment.
func (b *segmentBuilder) addByte(c byte) (isSlash bool) {
	if c == '/' {
		return true
	}
	b.plain.WriteRune(rune(c))
	b.glob.WriteString(escape(c))
	return false
}

func (b *segmentBuilder) segment() *segment {
	glob, suffix := b.glob.String(), b.plain.String()
	switch {
	case glob == "":
		return nil
	case glob == "*" && b.stars > 1:
		return anyDepth
	case b.wildcards == 0:
		return &segment{literal: suffix, prefix: suffix, suffix: suffix, normalise: bytesAsRunes}
	case b.wildcards == 1 && b.stars > 0:
		glob = "" // The prefix and the suffix say it all.
	}
	return &segment{wild: true, prefix: b.prefix, suffix: suffix, glob: glob, normalise: bytesAsRunes}
}

// posixClasses gives the first and last byte of each range. Git's "space" is
// narrower than POSIX's.
var posixClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
	"punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

// parseIgnoreClass reads the text after a "[" and lists the bytes that the class
// matches, as a class of doublestar's. It returns "" for one that matches nothing.
func parseIgnoreClass(text string) (class, rest string) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	var members [256]bool
	low := -1 // the byte that a range would start from
	for first := true; first || !strings.HasPrefix(text, "]"); first = false {
		if name, after, ok := cutPosixClass(text); ok {
			if !addPosixClass(&members, name) {
				return "", ""
			}
			text, low = after, -1
			continue
		}
		isRange := low >= 0 && len(text) > 1 && text[0] == '-' && text[1] != ']'
		if isRange {
			text = text[1:]
		}
		text = strings.TrimPrefix(text, `\`)
		if text == "" {
			return "", ""
		}
		c := int(text[0])
		text = text[1:]
		if !isRange {
			members[c], low = true, c
			continue
		}
		for ; low <= c; low++ {
			members[low] = true
		}
		low = -1
	}
	return spellClass(members, negated), text[1:]
}

// cutPosixClass cuts "[:name:]" from the front of text.
func cutPosixClass(text string) (name, rest string, ok bool) {
	text, ok = strings.CutPrefix(text, "[:")
	if !ok {
		return "", "", false
	}
	name, rest, closed := strings.Cut(text, "]")
	name, ok = strings.CutSuffix(name, ":")
	return name, rest, ok && closed
}

func addPosixClass(members *[256]bool, name string) bool {
	ranges, known := posixClasses[name]
	for ; ranges != ""; ranges = ranges[2:] {
		for c := ranges[0]; c <= ranges[1]; c++ {
			members[c] = true
		}
	}
	return known
}

func spellClass(members [256]bool, negated bool) string {
	var class strings.Builder
	for c := 0; c < len(members); c++ {
		if members[c] == negated {
			continue
		}
		low := c
		for c+1 < len(members) && members[c+1] != negated {
			c++
		}
		class.WriteString(escape(byte(low)) + "-" + escape(byte(c)))
	}
	if class.Len() == 0 {
		return ""
	}
	return "[" + class.String() + "]"
}

func escape(c byte) string {
	if strings.IndexByte(`*?[]{}\-!^`, c) >= 0 {
		return `\` + string(rune(c))
	}
	return string(rune(c))
}

// bytesAsRunes makes each byte of a name one character.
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
