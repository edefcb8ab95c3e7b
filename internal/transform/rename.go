package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Rename replaces the first match of a regular expression in a file's name.
type Rename struct {
	match *regexp.Regexp
	// template is in the syntax of Regexp.Expand.
	template string
}

// ParseRename reads a rule. The replacement is in Java's syntax, as in Gradle:
// there "$1_x" is group 1 and then "_x", where Go would see a group "1_x".
func ParseRename(match, to string) (Rename, error) {
	re, err := regexp.Compile(match)
	if err != nil {
		return Rename{}, err
	}
	var template strings.Builder
	for to != "" {
		switch {
		case strings.HasPrefix(to, `\$`):
			template.WriteString("$$")
			to = to[2:]
		case to[0] == '\\' && len(to) > 1 && isDigit(to[1]):
			return Rename{}, fmt.Errorf("a group is written $%c, not %s", to[1], to[:2])
		case to[0] == '\\' && len(to) > 1:
			template.WriteByte(to[1])
			to = to[2:]
		case to[0] == '$':
			var group int
			group, to, err = parseGroup(re, to[1:])
			if err != nil {
				return Rename{}, err
			}
			fmt.Fprintf(&template, "${%d}", group)
		default:
			template.WriteByte(to[0])
			to = to[1:]
		}
	}
	return Rename{match: re, template: template.String()}, nil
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
	group, text = int(text[0]-'0'), text[1:]
	if group > re.NumSubexp() {
		return 0, "", fmt.Errorf("there is no group $%d", group)
	}
	for text != "" && isDigit(text[0]) && group*10+int(text[0]-'0') <= re.NumSubexp() {
		group, text = group*10+int(text[0]-'0'), text[1:]
	}
	return group, text, nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// NewName applies the rules in turn, and returns a slash-separated path.
func NewName(rules []Rename, name string) string {
	renamed := name
	for _, rule := range rules {
		if at := rule.match.FindStringSubmatchIndex(renamed); at != nil {
			renamed = renamed[:at[0]] + string(rule.match.ExpandString(nil, rule.template, renamed, at)) + renamed[at[1]:]
		}
	}
	return renamed
}
