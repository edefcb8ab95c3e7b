package transform

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/option"
)

// maxMatches bounds the matches of one rule in one file, which are all held at once.
const maxMatches = 2_000_000

var ErrTooManyMatches = fmt.Errorf("a replace rule matches more than the limit of %d times in it", maxMatches)

var lf, crlf = []byte("\n"), []byte("\r\n")

// Replace replaces every match of a regular expression in a text.
type Replace struct {
	match *regexp.Regexp
	// template is in the syntax of Regexp.Expand.
	template string
	// seesCR says that the expression deals with carriage returns itself.
	seesCR bool
	// seesWholeText says that it has \A or \z, and so can mean a place that is in no line.
	seesWholeText bool
}

// ParseReplace reads a rule, which is written as a rename rule is.
func ParseReplace(match, to string) (Replace, error) {
	rule, err := ParseRename(match, to)
	if err != nil {
		return Replace{}, err
	}
	byLine, err := regexp.Compile("(?m)" + match)
	escapes := strings.ReplaceAll(match, `\\`, "")
	return Replace{
		match:         byLine,
		template:      rule.template,
		seesCR:        strings.Contains(match, "\r") || strings.Contains(escapes, `\r`),
		seesWholeText: strings.Contains(escapes, `\A`) || strings.Contains(escapes, `\z`),
	}, err
}

func (r Replace) apply(text []byte) ([]byte, error) {
	matches := r.find(text)
	if len(matches) > maxMatches {
		return nil, ErrTooManyMatches
	}
	// Go's expressions see an empty line after the last line ending.
	endsWithWholeLine := len(text) == 0 || bytes.HasSuffix(text, lf)
	result := make([]byte, 0, len(text))
	done := 0
	for _, match := range matches {
		isPastLastLine := endsWithWholeLine && match[0] == len(text)
		if isPastLastLine && !r.seesWholeText {
			break
		}
		result = append(result, text[done:match[0]]...)
		result = r.match.Expand(result, []byte(r.template), text, match)
		done = match[1]
		if len(result) > MaxSize {
			return nil, ErrTooLarge
		}
	}
	return append(result, text[done:]...), nil
}

// find takes CRLF for one line ending, so that "$" and "." mean the same in a
// file that was saved on Windows. Go's expressions know only LF.
func (r Replace) find(text []byte) [][]int {
	if r.seesCR || !bytes.Contains(text, crlf) {
		return r.match.FindAllSubmatchIndex(text, maxMatches+1)
	}
	// shortened holds the offsets, in the text without CRs, of the LFs that had one.
	var shortened []int
	for i := 1; i < len(text); i++ {
		if text[i-1] == '\r' && text[i] == '\n' {
			shortened = append(shortened, i-1-len(shortened))
		}
	}
	matches := r.match.FindAllSubmatchIndex(bytes.ReplaceAll(text, crlf, lf), maxMatches+1)
	for _, offsets := range matches {
		for i, offset := range offsets {
			crsBefore, _ := slices.BinarySearch(shortened, offset)
			offsets[i] += crsBefore
		}
	}
	return matches
}

func setLineEndings(text []byte, eol option.EOL) []byte {
	if eol == "" {
		return text
	}
	text = bytes.ReplaceAll(text, crlf, lf)
	if eol == option.EOLCRLF {
		return bytes.ReplaceAll(text, lf, crlf)
	}
	return text
}
