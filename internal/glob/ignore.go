package glob

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/report"
)

// IgnoreRule is one line in Git's syntax.
type IgnoreRule struct {
	// File and Line say where it stands. File is empty for a rule that was given by itself.
	File string
	Line int
	Text string
	// Negated says that the line starts with "!", and so brings back what it matches.
	Negated bool
	dirOnly bool
}

// String names the rule in a message.
func (r *IgnoreRule) String() string {
	if r.File == "" {
		return report.Quote(r.Text)
	}
	return fmt.Sprintf("%s:%d (%s)", r.File, r.Line, r.Text)
}

// ErrLongLine reports a rule past MaxLength.
var ErrLongLine = fmt.Errorf("longer than the limit of %d bytes", MaxLength)

// IgnoreFile is a list of rules in Git's syntax, of which the last that matches decides.
type IgnoreFile struct {
	// rules[i] is the line that the set's pattern i was made from.
	rules []IgnoreRule
	set   *Set
	// ignoresCase says that the patterns have been folded, so names must be too.
	ignoresCase bool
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
		rule, pattern := parseIgnoreLine(line)
		if pattern == nil {
			continue
		}
		if err := budget.Spend(pattern.Cost()); err != nil {
			return nil, err
		}
		rule.File, rule.Line = fileName, i+1
		file.rules = append(file.rules, rule)
		patterns = append(patterns, pattern)
	}
	file.set = NewSet(patterns)
	return file, nil
}

// ParseIgnoreRules reads rules that were given one by one. Unlike a line of a file,
// one that could match nothing is an error, which names it.
func ParseIgnoreRules(lines []string, ignoreCase bool, budget *Budget) (*IgnoreFile, error) {
	file := &IgnoreFile{ignoresCase: ignoreCase}
	var patterns []*Pattern
	for _, given := range lines {
		line := Compose(strings.TrimSuffix(given, "\r"))
		if err := checkLoneRule(line); err != nil {
			return nil, fmt.Errorf("%.80q: %w", given, err)
		}
		rule, pattern := parseIgnoreLine(file.spell(line))
		if pattern == nil {
			return nil, fmt.Errorf("%.80q: it is not well formed, so it would match nothing", given)
		}
		if err := budget.Spend(pattern.Cost()); err != nil {
			return nil, err
		}
		rule.Text = line
		file.rules = append(file.rules, rule)
		patterns = append(patterns, pattern)
	}
	file.set = NewSet(patterns)
	return file, nil
}

// checkLoneRule fails for a line that Git would accept, but that cannot do what its author means.
func checkLoneRule(line string) error {
	names := strings.Split(strings.TrimPrefix(line, "!"), "/")
	switch {
	case len(line) > MaxLength:
		return fmt.Errorf("it is %w", ErrLongLine)
	case strings.TrimSpace(line) == "":
		return errors.New("it is empty")
	case strings.ContainsAny(line, "\r\n"):
		return errors.New("it has several lines, and a rule is one")
	case strings.HasPrefix(line, "#"):
		return errors.New(`it is a comment in Git's syntax, and a plain "#" is written \#`)
	case strings.HasPrefix(line, "- "), strings.HasPrefix(line, "+ "):
		return errors.New(`it is in the form of rsync's filters, where Git's syntax has nothing for "- ", and "!" for "+ "`)
	case slices.Contains(names, "."), slices.Contains(names, ".."):
		return errors.New(`"." and ".." match nothing in Git's syntax, where a leading "/" stands for the top`)
	}
	return nil
}

// parseIgnoreLine returns no pattern for a blank line, a comment, or one that is not well formed.
func parseIgnoreLine(line string) (IgnoreRule, *Pattern) {
	line = trimTrailingSpaces(line)
	if line == "" || line[0] == '#' {
		return IgnoreRule{}, nil
	}
	rule := IgnoreRule{Text: line}
	line, rule.Negated = strings.CutPrefix(line, "!")
	line, rule.dirOnly = strings.CutSuffix(line, "/")
	segments, ok := parseIgnorePattern(line)
	if !ok {
		return IgnoreRule{}, nil
	}
	return rule, &Pattern{Text: rule.Text, alternatives: [][]*segment{segments}}
}

// spell returns a text as the file's patterns compare it.
func (f *IgnoreFile) spell(text string) string {
	if f.ignoresCase {
		return FoldCase(text)
	}
	return text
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

// ignoreLevel is one file, and how far its rules have matched the way to the directory.
type ignoreLevel struct {
	file  *IgnoreFile
	state State
}

// With adds a file that lies in the directory, and outranks the others.
func (levels Ignores) With(file *IgnoreFile) Ignores {
	return append(slices.Clip(levels), ignoreLevel{file: file, state: file.set.Root()})
}

// Enter returns the files that still bear on a subdirectory.
func (levels Ignores) Enter(name string) Ignores {
	var below Ignores
	for _, level := range levels {
		level.state = level.state.Enter(level.file.spell(name))
		if !level.state.Dead() {
			below = append(below, level)
		}
	}
	return below
}

// Match returns the rule that ignores an entry of the directory, or nil.
func (levels Ignores) Match(name string, isDir bool) *IgnoreRule {
	rule := levels.Deciding(name, isDir)
	if rule == nil || rule.Negated {
		return nil
	}
	return rule
}

// Deciding returns the last matching line of the strongest file that has one, or nil.
// It may be a negated one.
func (levels Ignores) Deciding(name string, isDir bool) *IgnoreRule {
	for _, level := range slices.Backward(levels) {
		var last *IgnoreRule
		for index := range level.state.Matches(level.file.spell(name)) {
			if rule := &level.file.rules[index]; isDir || !rule.dirOnly {
				last = rule
			}
		}
		if last != nil {
			return last
		}
	}
	return nil
}
