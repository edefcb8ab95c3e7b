package glob

import (
	"strings"
	"unicode"
)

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
