package glob

import (
	"regexp"
	"strings"
)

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
		if next, text, more = parseIgnoreSegment(text); next == nil {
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
	var glob, plain strings.Builder
	s = &segment{normalise: bytesAsRunes}
	wildcard := func(syntax string) {
		if !s.wild {
			s.wild, s.prefix = true, plain.String()
		}
		plain.Reset()
		glob.WriteString(syntax)
	}
	for text != "" && !more {
		c := text[0]
		text = text[1:]
		switch c {
		case '*', '?':
			wildcard(string(c))
			continue
		case '[':
			var class string
			if class, text = parseIgnoreClass(text); class == "" {
				return nil, "", false
			}
			wildcard(class)
			continue
		case '\\':
			if text == "" {
				return nil, "", false
			}
			c, text = text[0], text[1:]
		}
		if more = c == '/'; !more {
			plain.WriteRune(rune(c))
			glob.WriteString(escape(c))
		}
	}
	switch s.suffix = plain.String(); {
	case glob.Len() == 0:
		return nil, "", false
	case glob.Len() > 1 && strings.Trim(glob.String(), "*") == "":
		return anyDepth, text, more
	case s.wild:
		s.glob = glob.String()
	default:
		s.literal, s.prefix = s.suffix, s.suffix
	}
	return s, text, more
}

var posixClass = regexp.MustCompile(`^\[:[^\]]*:\]`)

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
		if name := posixClass.FindString(text); name != "" {
			if !addPosixClass(&members, name) {
				return "", ""
			}
			text, low = text[len(name):], -1
			continue
		}
		isRange := low >= 0 && len(text) > 1 && text[0] == '-' && text[1] != ']'
		if isRange {
			text = text[1:]
		}
		if text = strings.TrimPrefix(text, `\`); text == "" {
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

func addPosixClass(members *[256]bool, name string) bool {
	class, err := regexp.Compile("[" + name + "]")
	for c := 0; err == nil && c < 128; c++ {
		members[c] = members[c] || class.Match([]byte{byte(c)})
	}
	return err == nil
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
