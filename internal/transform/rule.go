package transform

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file has the two kinds of {match, to} rule: Rename and Replace.

// rule is a regular expression and what replaces a match.
type rule struct {
	match *regexp.Regexp
	// to is the replacement as it was written, and parts the same, parsed.
	to    string
	parts []part
}

// part is plain text, followed by a group unless that is noGroup.
type part struct {
	text  string
	group int
}

const noGroup = -1

// parseRule reads a rule. The replacement is in Java's syntax, as in Gradle:
// there "$1_x" is group 1 and then "_x", where Go would see a group "1_x".
func parseRule(match, to string) (rule, error) {
	re, err := regexp.Compile(match)
	if err != nil {
		return rule{}, err
	}
	r := rule{match: re, to: to}
	for rest := to; rest != ""; {
		var next part
		next, rest, err = parsePart(re, rest)
		if err != nil {
			return rule{}, err
		}
		r.parts = append(r.parts, next)
	}
	return r, nil
}

// parsePart reads a replacement up to and including its first group or escape.
func parsePart(re *regexp.Regexp, text string) (_ part, rest string, err error) {
	at := strings.IndexAny(text, `\$`)
	if at < 0 {
		return part{text: text, group: noGroup}, "", nil
	}
	if text[at] == '$' {
		group, rest, err := parseGroup(re, text[at+1:])
		return part{text: text[:at], group: group}, rest, err
	}
	plain, rest, err := parseEscape(text[at+1:])
	return part{text: text[:at] + plain, group: noGroup}, rest, err
}

var escapes = map[rune]string{'n': "\n", 'r': "\r", 't': "\t"}

// parseEscape reads what follows a backslash.
func parseEscape(text string) (plain, rest string, err error) {
	char, size := utf8.DecodeRuneInString(text)
	switch {
	case text == "":
		return `\`, "", nil
	case escapes[char] != "":
		return escapes[char], text[size:], nil
	case unicode.IsDigit(char):
		return "", "", fmt.Errorf(`a group is written $%c, not \%[1]c`, char)
	case unicode.IsLetter(char):
		return "", "", fmt.Errorf(`\%c has no meaning here (there are only \n, \r, \t, \$, \\ for a backslash, and $1 for a group)`, char)
	}
	return text[:size], text[size:], nil
}

// parseGroup reads what follows a dollar.
func parseGroup(re *regexp.Regexp, text string) (group int, rest string, err error) {
	inside, isOpened := strings.CutPrefix(text, "{")
	name, rest, isClosed := strings.Cut(inside, "}")
	if !isOpened || !isClosed {
		return parseGroupNumber(re, text)
	}
	if named := re.SubexpIndex(name); named >= 0 {
		return named, rest, nil
	}
	group, extra, err := parseGroupNumber(re, name)
	if err != nil || extra != "" {
		return 0, "", fmt.Errorf("there is no group %q", name)
	}
	return group, rest, nil
}

// parseGroupNumber takes as many digits as still name a group.
func parseGroupNumber(re *regexp.Regexp, text string) (group int, rest string, err error) {
	if text == "" || !isDigit(text[0]) {
		return 0, "", errors.New(`a "$" must start $1 or ${name} (a literal one is \$)`)
	}
	group = int(text[0] - '0')
	text = text[1:]
	if group > re.NumSubexp() {
		return 0, "", fmt.Errorf("there is no group $%d", group)
	}
	for text != "" && isDigit(text[0]) {
		longer := group*10 + int(text[0]-'0')
		if longer > re.NumSubexp() {
			break
		}
		group = longer
		text = text[1:]
	}
	return group, text, nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// appendReplacement appends what replaces one match in a text. It stops early once result
// is longer than limit.
func (r *rule) appendReplacement(result, text []byte, match []int, limit int) []byte {
	for _, p := range r.parts {
		if len(result) > limit {
			break
		}
		result = append(result, p.text...)
		if p.group != noGroup && match[2*p.group] >= 0 {
			result = append(result, text[match[2*p.group]:match[2*p.group+1]]...)
		}
	}
	return result
}

// Rename replaces the first match of a regular expression in a file's name.
type Rename struct{ rule }

// ParseRename reads a rule. In to, $1 and ${name} are groups.
func ParseRename(match, to string) (Rename, error) {
	parsed, err := parseRule(match, to)
	return Rename{parsed}, err
}

// NewName applies the rules in turn. The result may hold slashes.
func NewName(rules []Rename, name string) (string, error) {
	text := []byte(name)
	for _, rule := range rules {
		match := rule.match.FindSubmatchIndex(text)
		if match == nil {
			continue
		}
		start := rule.appendReplacement(bytes.Clone(text[:match[0]]), text, match, maxName)
		text = append(start, text[match[1]:]...)
		if len(text) > maxName {
			return "", errNameTooLong
		}
	}
	return string(text), nil
}

// Replace replaces every match of a regular expression in a text.
type Replace struct {
	rule
	// seesCR and seesMark say that the expression deals with carriage returns,
	// and with the byte order mark, itself.
	seesCR, seesMark bool
	// seesWholeText says that it has \A or \z, and so can mean a place that is in no line.
	seesWholeText bool
}

// ParseReplace reads a rule that is written as a rename is, but in which ^ and $ match at each line.
func ParseReplace(match, to string) (Replace, error) {
	parsed, err := parseRule(match, to)
	if err != nil {
		return Replace{}, err
	}
	parsed.match, err = regexp.Compile("(?m)" + match)
	syntax := strings.ReplaceAll(match, `\\`, "")
	return Replace{
		rule:          parsed,
		seesCR:        strings.Contains(match, "\r") || strings.Contains(syntax, `\r`),
		seesMark:      strings.Contains(match, byteOrderMark) || strings.Contains(strings.ToLower(syntax), `feff}`),
		seesWholeText: strings.Contains(syntax, `\A`) || strings.Contains(syntax, `\z`),
	}, err
}

// apply fails if the result would pass limit, or the matches would not fit in room.
func (r *Replace) apply(text []byte, limit, room int) ([]byte, error) {
	result := make([]byte, 0, len(text))
	// The first line starts after the mark.
	if rest, hasMark := bytes.CutPrefix(text, []byte(byteOrderMark)); hasMark && !r.seesMark {
		result = append(result, byteOrderMark...)
		text = rest
	}
	// All matches are held at once, each with the offsets of every group.
	most := int(int64(maxMatches)*int64(room)/MaxSize) / (1 + r.match.NumSubexp()/8)
	matches := r.find(text, most+1)
	if len(matches) > most {
		return nil, LimitError(fmt.Sprintf("a replace rule matches more than the limit of %d times in it", most))
	}
	// Go's expressions see an empty line after the last line ending.
	endsWithWholeLine := len(text) == 0 || bytes.HasSuffix(text, lf)
	done := 0
	for _, match := range matches {
		isPastLastLine := endsWithWholeLine && match[0] == len(text)
		if isPastLastLine && !r.seesWholeText {
			break
		}
		result = append(result, text[done:match[0]]...)
		result = r.appendReplacement(result, text, match, limit)
		done = match[1]
	}
	if len(result)+len(text)-done > limit {
		return nil, errTooLarge
	}
	return append(result, text[done:]...), nil
}

// find takes CRLF for one line ending, so that "$" and "." mean the same in a
// file that was saved on Windows. Go's expressions know only LF.
func (r *Replace) find(text []byte, most int) [][]int {
	if r.seesCR || !bytes.Contains(text, crlf) {
		return r.match.FindAllSubmatchIndex(text, most)
	}
	// shortened holds the offsets, in the text without CRs, of the LFs that had one.
	shortened := make([]int32, 0, bytes.Count(text, crlf))
	for i := 1; i < len(text); i++ {
		if text[i-1] == '\r' && text[i] == '\n' {
			shortened = append(shortened, int32(i-1-len(shortened)))
		}
	}
	matches := r.match.FindAllSubmatchIndex(bytes.ReplaceAll(text, crlf, lf), most)
	for _, offsets := range matches {
		for i, offset := range offsets {
			crsBefore, _ := slices.BinarySearch(shortened, int32(offset))
			offsets[i] += crsBefore
		}
	}
	return matches
}
