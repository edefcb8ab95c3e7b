package glob

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/treesync/treesync/internal/pathtree"
)

var (
	// A range with an end beyond ASCII is only well defined for names in UTF-8,
	// and for one case.
	wideRange = regexp.MustCompile(`(?s)\[.*([^\x00-\x7f]-|-[^\x00-\x7f])`)
	// The last private-use characters stand in for bytes that are not UTF-8.
	standIn = regexp.MustCompile(`[\x{10fe80}-\x{10ffff}]`)
)

// checkPattern walks down a path. At each level the automaton must agree with
// the naive matcher, and so must whatever pruning has promised above.
func checkPattern(t require.TestingT, text, path string, dialect Dialect) {
	pattern, err := Parse(text, dialect)
	if err != nil {
		require.Nil(t, pattern)
		return
	}
	// The padding moves the pattern across the edge of a word, and matches nothing here.
	padding := &Pattern{alternatives: make([][]*segment, len(path)%64)}
	state, names := NewSet([]*Pattern{padding, pattern}).Root(), pathtree.Split(path)
	naive := naivePattern(text, dialect)
	undefined := standIn.MatchString(text+path) ||
		wideRange.MatchString(text) && (dialect.IgnoreCase || strings.ContainsRune(text+"/"+path, '\ufffd'))
	var dead, total bool
	for i, name := range names {
		dead, total = dead || state.Dead(), total || state.Total() != nil
		got := state.Match(name) != nil
		if !undefined {
			require.Equal(t, naive(names[:i+1]), got, "%q (%+v) against %q", text, dialect, names[:i+1])
		}
		require.False(t, dead && got || total && !got, "%q pruned above %q", text, names[:i+1])
		state = state.Enter(name)
	}
}

func checkQuote(t require.TestingT, path string) {
	names := pathtree.Split(path)
	if path = strings.Join(names, "/"); path == "" || len(path) > MaxSegments || strings.Contains("/"+path+"/", "/../") {
		return
	}
	pattern, err := Parse(Quote(path), Dialect{})
	require.NoError(t, err, "quoting %q", path)
	require.NotNil(t, NewSet([]*Pattern{pattern}).Root().MatchPath(path), "quoting %q", path)
}

// checkIgnore walks down a path, which drops the file once it is dead.
func checkIgnore(t require.TestingT, text, path string) {
	file, err := ParseIgnore("ignore", []byte(text), new(Budget))
	if err != nil {
		require.Greater(t, len(text), MaxLength)
		return
	}
	levels, names := Ignores{}.With(file), pathtree.Split(path)
	for i, name := range names {
		for _, isDir := range []bool{false, true} {
			line := 0
			if rule := levels.Match(name, isDir); rule != nil {
				line = rule.Line
			}
			require.Equal(t, naiveIgnore(text, names[:i+1], isDir), line, "%q against %q, directory: %v", text, names[:i+1], isDir)
		}
		levels = levels.Enter(name)
	}
}

var seeds = []example{
	{pattern: "**/*.{js,ts}", misses: "src/a.js/b.ts"},
	{pattern: `./a\b//c/`, misses: "a/b/c/d"},
	{pattern: "{a,b{c,/d},}/*/**", misses: "b/d/e/f"},
	{pattern: "[id]/[!a-c]?*[]{]", misses: "[id]/déx]"},
	{pattern: "[X-b]É\xff*", misses: "_é\xff\xfe"},
	{pattern: "*.log\n!/a/*.log\n#c\nb/\n", misses: "a/b/c.log"},
	{pattern: "a/**\n!a/**/\n\\#\\  \n", misses: "a/# /b"},
	{pattern: `[[:alpha:]\]-a][^[:digit:]-]***`, misses: "^x"},
	{pattern: repeat("{a,b}", 10), misses: "ababababab"},
	{pattern: repeat("{a,", 60) + repeat("}", 60), misses: "a"},
}

func FuzzPattern(f *testing.F) {
	for i, seed := range append(seeds, hostile...) {
		f.Add(seed.pattern, seed.misses, uint8(i), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, text, path string, reach uint8, ignoreCase bool) {
		path = path[:min(len(path), 300)] // The naive matcher is slow.
		checkPattern(t, text, path, Dialect{Reach: Reach(reach % 3), IgnoreCase: ignoreCase})
		checkQuote(t, path)
	})
}

func FuzzIgnore(f *testing.F) {
	f.Add("0\r", "0")
	f.Add("[\x00-0]", " ")
	f.Add("e\u0301", "\u00e9")
	f.Add("\u00e9", "e\u0301")
	for _, seed := range append(seeds, hostile...) {
		f.Add(seed.pattern, seed.misses)
	}
	f.Fuzz(func(t *testing.T, text, path string) {
		checkIgnore(t, text, path[:min(len(path), 300)])
	})
}

// Random bytes seldom match one another. These few pieces often do.
func TestAgreesWithNaiveMatcher(t *testing.T) {
	joined := func(pieces string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(paths(pieces)), 1, 7), func(p []string) string { return strings.Join(p, "") })
	}
	texts := joined("a|*|/|**|/**/|?|b|A|é|\xff|.|[a-b]|[!a]|[Z-a]|[|]|-|!|{a,b/}|{|,|}|\\| |\n|\n!|[[:upper:]]")
	trees := joined("a|/|a/|b|A|É|é|\xff|_|]|[|-|{|,| |*")
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			text, path := texts.Draw(t, "text"), trees.Draw(t, "path")
			for reach := range ContentsIfNamed + 1 {
				checkPattern(t, text, path, Dialect{Reach: reach})
				checkPattern(t, text, path, Dialect{Reach: reach, IgnoreCase: true})
			}
			checkIgnore(t, text, path)
			checkQuote(t, path)
		}
	})
}
