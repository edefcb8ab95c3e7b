package glob

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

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

type ignoreLevel struct {
	file  *IgnoreFile
	state State
}

// With adds a file that lies in the directory, and outranks the others.
func (levels Ignores) With(file *IgnoreFile) Ignores {
	return append(slices.Clip(levels), ignoreLevel{file: file, state: file.set.Root()})
}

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
		s.wild, s.literal, s.prefix, s.suffix = true, "", written[:first], written[last+1:]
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
		class, text = append(class, '!'), text[1:]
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

func escape(c byte) string {
	if strings.IndexByte(`*?[]{}\-!^`, c) >= 0 {
		return `\` + string(rune(c))
	}
	return string(rune(c))
}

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

// DockerFile is the rules of a .dockerignore, as Docker's own matcher reads them.
type DockerFile struct {
	Name string
	// mu guards the matcher, which compiles each pattern when it is first used.
	mu      sync.Mutex
	matcher *patternmatcher.PatternMatcher
}

func ParseDocker(name string, text []byte, budget *Budget) (*DockerFile, error) {
	lines, err := ignorefile.ReadAll(strings.NewReader(Compose(string(text))))
	if err != nil {
		return nil, err
	}
	for _, line := range lines {
		// Docker's matcher makes a regular expression of a line, which costs far more than a segment.
		if err := budget.Spend(Budget(20 + len(line))); err != nil {
			return nil, err
		}
		if err := checkDockerPattern(line); err != nil {
			return nil, fmt.Errorf("bad pattern %s: %w", report.Quote(line), err)
		}
	}
	matcher, err := patternmatcher.New(lines)
	return &DockerFile{Name: name, matcher: matcher}, err
}

// checkDockerPattern also uses the pattern, since some mistakes show only then.
func checkDockerPattern(line string) error {
	if _, err := patternmatcher.New([]string{line}); err != nil {
		return err
	}
	// An exception is tried only on a path that is ignored.
	_, err := patternmatcher.MatchesOrParentMatches("probe", []string{strings.TrimPrefix(line, "!")})
	return err
}

func (d *DockerFile) Ignores(path string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	ignored, _ := d.matcher.MatchesOrParentMatches(Compose(path)) // ParseDocker has met the errors.
	return ignored
}

// ReachesInto reports whether an exception could bring back something in a directory.
func (d *DockerFile) ReachesInto(dir string) bool {
	dir = Compose(dir) + "/"
	for _, pattern := range d.matcher.Patterns() {
		plain := filepath.ToSlash(pattern.String()) + "/"
		wildcard := strings.IndexAny(plain, `*?[\`)
		if wildcard >= 0 {
			plain = plain[:wildcard]
		}
		reaches := strings.HasPrefix(plain, dir) || (wildcard >= 0 && strings.HasPrefix(dir, plain))
		if pattern.Exclusion() && reaches {
			return true
		}
	}
	return false
}
