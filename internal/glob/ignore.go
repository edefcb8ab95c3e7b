package glob

import (
	"fmt"
	"slices"
	"strings"
)

// IgnoreRule is one line of a file in .gitignore syntax.
type IgnoreRule struct {
	File    string
	Line    int
	Text    string
	negated bool
	dirOnly bool
}

func (r *IgnoreRule) String() string { return fmt.Sprintf("%s:%d (%s)", r.File, r.Line, r.Text) }

// ErrLongLine reports a rule past MaxLength.
var ErrLongLine = fmt.Errorf("longer than the limit of %d bytes", MaxLength)

// IgnoreFile is the rules of one file.
type IgnoreFile struct {
	rules []IgnoreRule
	set   *Set
}

// ParseIgnore reads text with LF line ends. As in Git, a line that is not well
// formed matches nothing.
func ParseIgnore(fileName string, text []byte, budget *Budget) (*IgnoreFile, error) {
	file := &IgnoreFile{}
	var patterns []*Pattern
	// Git ends the last line itself, and so drops a CR there too.
	lines := strings.Split(Compose(strings.TrimSuffix(string(text), "\r")), "\n")
	for i, line := range lines {
		if len(line) > MaxLength {
			return nil, fmt.Errorf("line %d is %w", i+1, ErrLongLine)
		}
		line = trimTrailingSpaces(line)
		if line == "" || line[0] == '#' {
			continue
		}
		rule := IgnoreRule{File: fileName, Line: i + 1, Text: line}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		segments, ok := parseIgnorePattern(line)
		if !ok {
			continue
		}
		pattern := &Pattern{Text: rule.Text, alternatives: [][]*segment{segments}}
		if err := budget.Spend(pattern.Cost()); err != nil {
			return nil, err
		}
		file.rules, patterns = append(file.rules, rule), append(patterns, pattern)
	}
	file.set = NewSet(patterns)
	return file, nil
}

// trimTrailingSpaces keeps a space that a backslash escapes.
func trimTrailingSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && len(trimmed) < len(line) {
		return line[:len(trimmed)+1]
	}
	return trimmed
}

// Ignores is the ignore files that bear on one directory, the weakest first.
type Ignores []ignoreLevel

type ignoreLevel struct {
	file  *IgnoreFile
	state State
}

// With adds a file that lies in the directory, and outranks the others.
func (levels Ignores) With(file *IgnoreFile) Ignores {
	return append(slices.Clip(levels), ignoreLevel{file: file, state: file.set.Root()})
}

// Enter returns what bears on a subdirectory.
func (levels Ignores) Enter(name string) Ignores {
	var below Ignores
	for _, level := range levels {
		level.state = level.state.Enter(name)
		if !level.state.Dead() {
			below = append(below, level)
		}
	}
	return below
}

// Match returns the rule that ignores an entry, or nil. The last matching line
// of the strongest file decides.
func (levels Ignores) Match(name string, isDir bool) *IgnoreRule {
	for _, level := range slices.Backward(levels) {
		var last *IgnoreRule
		for index := range level.state.Matches(name) {
			if rule := &level.file.rules[index]; isDir || !rule.dirOnly {
				last = rule
			}
		}
		if last == nil {
			continue
		}
		if last.negated {
			return nil
		}
		return last
	}
	return nil
}
