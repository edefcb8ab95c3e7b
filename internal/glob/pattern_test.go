package glob

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newSet(t testing.TB, dialect Dialect, texts ...string) *Set {
	t.Helper()
	var patterns []*Pattern
	for _, text := range texts {
		pattern, err := Parse(text, dialect)
		require.NoError(t, err, "pattern %q", text)
		patterns = append(patterns, pattern)
	}
	return NewSet(patterns)
}

// example is a pattern with paths that it matches and misses, separated by "|".
type example struct{ pattern, matches, misses string }

func paths(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == '|' })
}

func checkExamples(t *testing.T, dialect Dialect, examples []example) {
	t.Helper()
	for _, e := range examples {
		root := newSet(t, dialect, e.pattern).Root()
		for _, path := range paths(e.matches) {
			assert.NotNil(t, root.MatchPath(path), "%q should match %q", e.pattern, path)
		}
		for _, path := range paths(e.misses) {
			assert.Nil(t, root.MatchPath(path), "%q should miss %q", e.pattern, path)
		}
	}
}

func TestWildcards(t *testing.T) {
	checkExamples(t, Dialect{}, []example{
		{"a", "a", "A|ab|ba|a/b|b/a"},
		{"*", "a|.hidden|a b|a\nb", "a/b"},
		{"*.log", "a.log|.log|.a.log", "d/a.log|a.logs|a.LOG"},
		{"a*a", "aa|aba", "a|a/a"},
		{"*a*b*", "ab|xaybz", "ba|a/b"},
		{"?", "a|.|é|e\u0301|語|😀", "ab"},
		{"a?b", "a.b|aéb", "ab|a/b|axxb"},
		{"a**b", "ab|axyb", "a/b|a/x/b"},
		{"**a", "a|xa", "x/a"},
		{"a**", "a|ax", "a/x"},
		{"?***", "a|ab", "a/b"},
		{"***", "a", "a/b"},
	})
}

func TestAnyDepth(t *testing.T) {
	checkExamples(t, Dialect{}, []example{
		{"**", "a|.a|a/b/c", ""},
		{"**/*.log", "a.log|d/a.log|.d/e/.log", "a.log/x"},
		{"x/**", "x|x/a|x/a/b", "xy|a/x"},
		{"x*/**", "x|xy|xy/a/b", "y|y/x"},
		{"x/**/**", "x|x/a/b", "y"},
		{"a/**/b", "a/b|a/x/b|a/b/a/b", "a|b|ab|a/b/x"},
		{"**/a/**/a", "a/a|x/a/y/a", "a|x/a"},
		{"*/**/*", "a/b|a/b/c", "a"},
	})
}

func TestSpellingsOfAPath(t *testing.T) {
	var examples []example
	for pattern, spellings := range map[example][]string{
		{matches: "a", misses: "a/b|b/a"}:         {"/a", "./a", "a/.", `\a`, `.\a`, "//a", "././a"},
		{matches: "a/b", misses: `a|ab|a\b`}:      {"a//b", "a/./b", `a\b`, `a\\b`},
		{matches: "a|a/b|a/b/c", misses: "b|b/a"}: {"a/", `a\`, "a//", "/a/", "a/./"},
		{matches: "a|.a|a/b/c"}:                   {".", "./", "/"},
		{matches: "a/b|a/*", misses: "a*"}:        {`a\*`},
	} {
		for _, pattern.pattern = range spellings {
			examples = append(examples, pattern)
		}
	}
	checkExamples(t, Dialect{}, examples)
}

func TestPlainCharacters(t *testing.T) {
	checkExamples(t, Dialect{}, []example{
		{"a,b", "a,b", "a|b"},
		{"a b", "a b", "a|b"},
		{" a ", " a ", "a"},
		{"{a, b}", "a| b", "b"},
		{"!a", "!a", "a|b"},
		{"#a", "#a", "a"},
		{"a]?}", "a]x}", "ax"},
		{"...", "...", "a"},
		{"a..b/..c", "a..b/..c", "c"},
	})
}

func TestClasses(t *testing.T) {
	checkExamples(t, Dialect{}, []example{
		{"[a-c]", "a|b|c", "d|B|-|ab"},
		{"[!a-c]", "d|é", "b"},
		{"[^a-c]", "d", "b"},
		{"a[!x]b", "a.b", "a/b|axb"},
		{"[α-ω]", "λ", "Λ|a"},
		{"[a-]", "a|-", "b"},
		{"[*]", "*", "a"},
		{"[?]", "?", "a"},
		{"[[]", "[", "a"},
		{"[{]", "{", `a|\`},
		{"[]]", "]", "a"},
		{"[]{]", "]|{", "a"},
		{"{[],],b}", "]|,|b", "a"},
		{"{[!]}],bb}", "a|bb", "]|}"},
		{"{[,}],b}", ",|}|b", "a"},
	})
}

func TestBraces(t *testing.T) {
	checkExamples(t, Dialect{}, []example{
		{"*.{js,ts}", "a.js|a.ts", "a.go|a.js,ts"},
		{"{a,b}{c,d}", "ac|ad|bc|bd", "ab|a"},
		{"{a,b{c,d}e}f", "af|bcef|bdef", "bf|acef"},
		{"{a/b,c}/d", "a/b/d|c/d", "a/d"},
		{"{**/a,b/}", "a|x/a|b|b/x", "x/b"},
		{"a{,.bak}", "a|a.bak", "a."},
		{"{,a}", "a", "b|a/b"},
	})
}

func TestSyntaxAlsoMatchesItsOwnSpelling(t *testing.T) {
	checkExamples(t, Dialect{}, []example{
		{"[id].js", "[id].js|i.js|d.js", "id.js"},
		{"app/[id]/*.js", "app/[id]/a.js|app/i/a.js", "app/id/a.js"},
		{"**/[[...slug]].js", "a/[[...slug]].js", "a/slug.js"},
		{"{a,b}.txt", "{a,b}.txt|a.txt|b.txt", "a,b.txt"},
		{"{{name}}/*", "{{name}}/a|name/a", "other/a"},
		{"{a,b}/[id]", "{a,b}/[id]|a/[id]|b/i", "c/i"},
		{"{}", "{}", "a"},
	})
}

func TestReach(t *testing.T) {
	checkExamples(t, Dialect{Reach: Itself}, []example{
		{"d", "d", "d/x"},
		{"d/", "d|d/x/y", "e"},
		{"lib/*", "lib/a", "lib|lib/a/x"},
	})
	checkExamples(t, Dialect{Reach: Contents}, []example{
		{"d", "d|d/x|d/x/y", "dx|e/d"},
		{"lib/*", "lib/a|lib/a/x", "lib"},
		{"**/*.d", "a.d/x|e/a.d/x/y", "e/x"},
		{"{,a}", "a/x", "b"},
	})
	checkExamples(t, Dialect{Reach: ContentsIfNamed}, []example{
		{"d", "d|d/x/y", "e"},
		{"d/.", "d|d/x/y", "e"},
		{"*/d", "a/d|a/d/x", "a"},
		{"**/d", "d/x|a/d/x", "a"},
		{"lib/*", "lib/a", "lib|lib/a/x"},
		{"a*", "ab", "ab/x"},
		{"a?", "ab", "ab/x"},
		{"[ab]", "a", "a/x"},
		{"a*/", "ab|ab/x", "b"},
		{"{a,b*}", "a/x|bc", "bc/x"},
	})
}

func TestIgnoreCase(t *testing.T) {
	checkExamples(t, Dialect{IgnoreCase: true}, []example{
		{"Dir/*.Txt", "dir/a.txt|DIR/A.TXT", "dir/a.txts"},
		{"{a,B}?", "Ax|bX", "cx"},
		{"[ID].js", "[id].JS|i.js|D.js", "x.js"},
		{"Été*", "éTÉ|ÉTÉ.txt", "ete"},
		{"ΟΔΟΣ", "οδος|οδοσ", "οδο"},
		{"k*s", "\u212aſ|KS", "k"}, // The Kelvin sign and the long s fold into ASCII.
		{"\u212a", "k|K", "x"},
		{"Ⱥ?", "ⱥx|Ⱥx", "ⱥ"}, // Its two cases differ in length.
		{"[A-C]", "b|B", "d"},
		{"[a-c]", "b|B", "D"},
		{"[!A]", "b", "a|A"},
		{"[А-Я]", "ж|Ж", "z"},
		{"[A-z].X", "q.x|Q.x|_.x", "1.x"},
		{"[0-Z]", "5|q|Q", "_"},
		{"[X-b]", "y|Y|_|A", "c|W"},
		{"[À-ÿ]", "É|é|ß", "e"},
		{"[Ā-ſ]", "Ł|ł", "é"},
	})
}

func TestNamesThatAreNotUTF8(t *testing.T) {
	for _, ignoreCase := range []bool{false, true} {
		checkExamples(t, Dialect{IgnoreCase: ignoreCase}, []example{
			{"a\xff", "a\xff", "a\xfe|a\ufffd|a"},
			{"*", "\xff\xfe", ""},
			{"a?b", "a\xffb", "a\xff\xfeb"},
			{"*\xff*", "a\xffb", "a\xfeb|a\ufffdb"},
			{"?\ufffd?", "a\ufffdb", "a\xffb"},
			{"[\xfe\xff]", "\xfe|\xff", "\xfd"},
			{"\xc3*", "\xc3x", "é"},
			{"\xe9", "\xe9", "\xc9|é"},
		})
	}
}

func TestFoldCase(t *testing.T) {
	assert.Equal(t, "readme.md", FoldCase("ReadMe.MD"))
	assert.Equal(t, FoldCase("ÉΣ\xff"), FoldCase("éς\xff"))
	assert.NotEqual(t, FoldCase("a\xff"), FoldCase("a\xfe"))
}

func TestRefusals(t *testing.T) {
	for cause, patterns := range map[string][]string{
		"empty":             {"", " ", "\t\n"},
		`".."`:              {"..", "../a", "a/..", "a/../b", `a\..\b`, "{a,..}/b", ".{.,a}"},
		`"[" is not closed`: {"[", "a[b", "[]", "[!]", "[a/b]", `[\]`, "{a,[b}"},
		`"{" is not closed`: {"{", "{a,b", "{a,{b}", "{a[}]"},
	} {
		for _, pattern := range patterns {
			for _, ignoreCase := range []bool{false, true} {
				_, err := Parse(pattern, Dialect{IgnoreCase: ignoreCase})
				assert.ErrorContains(t, err, cause, "pattern %q", pattern)
			}
		}
	}
}

func TestQuote(t *testing.T) {
	var examples []example
	for path, misses := range map[string]string{
		"a/b.txt": "a", "*": "a", "a/**": "a|a/b", "a?": "ab", "[id].js": "i.js", "[": "a", "[]": "]", "[!a]": "b",
		"{a,b}": "a", "{": "a", "}{": "a", `a\b`: "a/b", "\xff*": "\xfe*", " ": "a", " /\t": " ",
	} {
		examples = append(examples, example{Quote(path), path, misses})
	}
	checkExamples(t, Dialect{}, examples)
}
