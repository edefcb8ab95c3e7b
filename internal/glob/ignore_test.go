package glob

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parseIgnore(t testing.TB, text string) *IgnoreFile {
	t.Helper()
	file, err := ParseIgnore("ignore", []byte(text), new(Budget))
	require.NoError(t, err)
	return file
}

// ruleFor judges a path alone, whatever becomes of its parents. A directory ends in a slash.
func ruleFor(levels Ignores, path string) *IgnoreRule {
	path, isDir := strings.CutSuffix(path, "/")
	names := strings.Split(path, "/")
	for _, name := range names[:len(names)-1] {
		levels = levels.Enter(name)
	}
	return levels.Match(names[len(names)-1], isDir)
}

func checkIgnoreExamples(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		levels := Ignores{}.With(parseIgnore(t, e.pattern))
		for _, path := range paths(e.matches) {
			assert.NotNil(t, ruleFor(levels, path), "%.80q should ignore %q", e.pattern, path)
		}
		for _, path := range paths(e.misses) {
			assert.Nil(t, ruleFor(levels, path), "%.80q should leave %q", e.pattern, path)
		}
	}
}

func TestIgnoreAnchoring(t *testing.T) {
	checkIgnoreExamples(t, []example{
		{"a", "a|a/|d/e/a", "A|ab"},
		{"/a", "a", "d/a"},
		{"a/b", "a/b", "d/a/b"},
		{"a/", "a/|d/a/", "a|d/a"},
		{"a/*", "a/b|a/b/", "a/|a/b/c"},
		{"**", "a|a/b", ""},
		{"**/", "a/|a/b/", "a|a/b"},
		{"**/a/b", "a/b|d/a/b", "a/d/b"},
		{"a/**", "a/b|a/b/c", "a|a/"},
		{"a/**/", "a/b/|a/b/c/", "a/|a/b"},
		{"a/**/**", "a/b|a/b/c", "a/"},
		{"a/***/b", "a/b|a/x/y/b", "b"},
		{"a**/b", "a/b|ax/b", "ab|a/x/b"},
		{"a***", "a|ab", "b"},
	})
}

func TestIgnoreLines(t *testing.T) {
	checkIgnoreExamples(t, []example{
		{"#a\n\n  \n", "", "#a|a| "},
		{`\#a`, "#a", "a"},
		{`\!a`, "!a", "a"},
		{"a #b", "a #b", "a"},
		{" a  ", " a", "a| a "},
		{`a\  `, "a ", "a|a  "},
		{`a\\ `, `a\`, `a\ `},
		{"a\t", "a\t", "a"},
		{`\*\*`, "**", "a"},
		{`a\**`, "a*|a*b", "a|ab"},
		{"a*a", "aa|aba", "a"},
		{"{a,b}?", "{a,b}x", "ax"},
		{"*.log\n!keep.log", "a.log", "keep.log"},
		{"!keep.log\n*.log", "keep.log", ""},
		{"*\n!*/", "a|d/a", "d/"},
		{"a\\\n[a\n!\n/\n./a\nd//a\nb", "b", `a|a\|[a|!|d/a`},
	})
}

func TestIgnoreClasses(t *testing.T) {
	checkIgnoreExamples(t, []example{
		{"[id].js", "i.js", "[id].js"},
		{"[!a-c]", "d|!", "b"},
		{"[^a]", "b", "a"},
		{"[]a]", "]|a", "b"},
		{"[a-]", "a|-", "b"},
		{"[a-c-e]", "b|-|e", "d"},
		{`[a\-c]`, "a|-|c", `b|\`},
		{`[\]\\]`, `]|\`, "a"},
		{"[[:digit:][:upper:]_]", "1|A|_", "a|:"},
		{"[![:alpha:]]", "1", "a|Z"},
		{"[[:space:]]", " |\t|\r", "a|\v|\f"},
		{"[[:a]", "[|:|a", "b"},
		{"[[:]", "[|:", "b"},
		{"[[:word:]]\n[[:ascii:]]\n[[:^digit:]]\n[a[:nothing:]]\n[a[::]]", "", "a|a]"},
	})
}

func TestIgnoreMatchesBytes(t *testing.T) {
	checkIgnoreExamples(t, []example{
		{"é*", "é|été", "É|e"},
		{"?", "a|\xff", "é"},
		{"??", "é", "語"},
		{"[é]", "\xc3|\xa9", "é"},
		{"*\xff", "a\xff", "a\xfe|aÿ"},
	})
}

func TestDeeperIgnoreFileOutranks(t *testing.T) {
	top := Ignores{}.With(parseIgnore(t, "# logs\n*.log  \n!a.tmp"))
	below := top.Enter("d").With(parseIgnore(t, "!a.log\n/*.tmp"))
	assert.Nil(t, ruleFor(below, "a.log"))
	assert.Nil(t, ruleFor(below, "e/a.tmp"))
	assert.Equal(t, "ignore:2 (/*.tmp)", ruleFor(below, "a.tmp").String())
	assert.Equal(t, "ignore:2 (*.log)", ruleFor(below, "e/b.log").String())
}

func TestSiblingsShareNoIgnoreFile(t *testing.T) {
	parent := append(make(Ignores, 0, 4), Ignores{}.With(parseIgnore(t, "p"))...)
	first, second := parent.With(parseIgnore(t, "a")), parent.With(parseIgnore(t, "b"))
	assert.NotNil(t, first.Match("a", false))
	assert.Nil(t, second.Match("a", false))
}
