package glob

import (
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

type dirPath string

func (d dirPath) Path() string { return string(d) }

// slipsIn does as a walk does: from several goroutines, it notes what the patterns miss.
func slipsIn(set *Set, tree string) []Slip {
	slips := NewSlips(set, "/srv/site/out", `build\dist`)
	var walkers sync.WaitGroup
	for _, entry := range paths(tree) {
		walkers.Go(func() {
			if dir, name := path.Split(entry); set.Root().MatchPath(entry) == nil {
				slips.Note(enter(slips.Root(), dir), dirPath(dir), name)
			}
		})
	}
	walkers.Wait()
	return slips.Found()
}

func TestSlips(t *testing.T) {
	for _, c := range []struct{ pattern, tree, variant, example string }{
		{"*.log", "z/a.log|d/b.log|d/c.log", "**/*.log", "d/b.log"},
		{"cache/", "d/cache", "**/cache/", "d/cache"},
		{"cache/**", "d/cache", "**/cache/**", "d/cache"},

		{"out/keep", "keep", "keep", "keep"},
		{"./site/out/*.txt", "a.txt", "*.txt", "a.txt"},
		{"/srv/site/out/keep", "keep", "keep", "keep"},
		{`build\dist\d\keep`, "d/keep", "d/keep", "d/keep"},

		{"readme.md", "README.md", "README.md", "README.md"},
		{"docs/**/*.jpg", "Docs/a/b.JPG", "Docs/**/*.JPG", "Docs/a/b.JPG"},
		{"*.{jpg,png}", "a.PNG", "*.{jpg,PNG}", "a.PNG"},
		{"été", "Été", "Été", "Été"},
		{"**/lib/*.js", "library/Lib/a.js", "**/Lib/*.js", "library/Lib/a.js"},
		{"[a-c]*.txt", "B.txt", "B.txt", "B.txt"},
		{"a\xff", "A\xff", "A\xff", "A\xff"},

		{"a.log", "d/a.log|A.log", "**/a.log", "d/a.log"}, // One hint is enough.
	} {
		found := slipsIn(newSet(t, Dialect{Reach: Contents}, c.pattern), c.tree)
		assert.Equal(t, []Slip{{Pattern: c.pattern, Variant: c.variant, Example: c.example}}, found)
	}
}

func TestNoSlips(t *testing.T) {
	for _, c := range []struct{ why, pattern, tree string }{
		{"it matched", "*.log", "d/a.log|A.LOG|z.log"},
		{"it matched", "out/keep", "keep|out/keep"},
		{"no variant matches", "*.log", "a.txt|d/b.txt"},
		{"the top level is meant", "/a.log", "d/a.log"},
		{"the top level is meant", "./a.log", "d/a.log"},
		{"a path is meant", "d/a.log", "e/d/a.log"},
		{"it is no tail of the root", "site/keep", "keep"},
		{"it is the root alone", "out/", "keep"},
	} {
		assert.Empty(t, slipsIn(newSet(t, Dialect{Reach: Contents}, c.pattern), c.tree), "%q: %s", c.pattern, c.why)
	}
}

func TestSlipsKeepTheDialect(t *testing.T) {
	set := newSet(t, Dialect{IgnoreCase: true}, "*.log", "cache", "*.txt", "*.tmp")
	assert.Equal(t, []Slip{{"*.log", "**/*.log", "d/A.LOG"}, {"*.tmp", "**/*.tmp", "d/a.tmp"}},
		slipsIn(set, "d/A.LOG|d/cache/x|A.TXT|d/a.txt|d/a.tmp"))
}
