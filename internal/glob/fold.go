package glob

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// This file gives one spelling to the names that a pattern takes for one.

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
		runes = append(runes, r)
		name = name[size:]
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
