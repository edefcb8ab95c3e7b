package glob

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/treesync/treesync/internal/report"
)

// DockerFile is the rules of a .dockerignore, as Docker's own matcher reads them.
type DockerFile struct {
	Name string
	// mu guards the matcher, which compiles each pattern when it is first used.
	mu      sync.Mutex
	matcher *patternmatcher.PatternMatcher
}

// ParseDocker reads a file in .dockerignore syntax. The name is for messages.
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

// Ignores reports whether the rules leave out a slash-separated path, or a directory above it.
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
