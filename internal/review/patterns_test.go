package review_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/pkg/treesync"
)

// Each row is tried as a preserve, an exclude, an include and a matching pattern. TOP stands for the tree's name.
var nearMisses = []struct{ pattern, files, meant string }{
	{"*.log", "z/a.log|d/b.log", "**/*.log"},
	{"cache/", "d/cache/f", "**/cache/"},
	{"conf/keys/**", "app/conf/keys/a", "**/conf/keys/**"},

	{"TOP/keep", "keep", "keep"},
	{"./TOP/*.txt", "a.txt", "*.txt"},
	{"/sandbox/TOP/keep", "keep", "keep"},
	{`TOP\d\keep`, "d/keep", "d/keep"},

	{"readme.md", "README.md", "README.md"},
	{"docs/**/*.jpg", "Docs/a/b.JPG", "Docs/**/*.JPG"},
	{"*.{jpg,png}", "a.PNG", "*.{jpg,PNG}"},
	{"été", "Été", "Été"},
	{"**/lib/*.js", "library/Lib/a.js", "**/Lib/*.js"},
	{"[a-c]*.txt", "B.txt", "B.txt"},
	{"a\xff", "A\xff", "A\xff"},
	{"thumbs.db", "d/Thumbs.db", "**/Thumbs.db"},

	{"'data'", "data", "data"},
	{`"*.pem"`, "d/a.pem", "**/*.pem"},
	{" data\r", "data", "data"},
	{"data,docs", "docs", "{data,docs}"},
	{"'*.a', '*.b'", "d/x.b", "**/{*.a,*.b}"},
	{"{docs, data}", "docs|data", "{docs,data}"},
	{"**/*.{key , pem}", "d/a.pem", "**/*.{key,pem}"},

	{"$PLACE/f", "data/f", "data/f"},
	{"${version}.txt", "1.2.txt", "1.2.txt"},
	{"**/*.@(key|pem)", "d/a.pem", "**/*.{key,pem}"},
	{"*.js?(x)", "a.jsx", "*.js{x,}"},
	{"*.(a|b)", "x.b", "*.{a,b}"},
}

// uses gives, for each use of a pattern, the tree that it applies to and a way to set it.
var uses = map[string]struct {
	top string
	set func(*spec, string)
}{
	"preserve": {"dst", func(s *spec, pattern string) { s.Preserve.Include = []string{pattern} }},
	"exclude":  {"src", func(s *spec, pattern string) { s.Exclude = []string{pattern} }},
	"include":  {"src", func(s *spec, pattern string) { s.Include = []string{"wanted", pattern} }},
	"matching": {"src", func(s *spec, pattern string) {
		s.Matching = []treesync.Matching{{Include: []string{"wanted", pattern}, FileMode: 0o600}}
	}},
}

func inside(top, paths string) string {
	return "src/wanted|" + top + "/" + strings.ReplaceAll(paths, "|", "|"+top+"/")
}

func TestNearMisses(t *testing.T) {
	t.Setenv("PLACE", "data")
	for noun, use := range uses {
		for _, c := range nearMisses {
			t.Run(noun+" "+strconv.Quote(c.pattern), func(t *testing.T) {
				box, s := sandbox(t, inside(use.top, c.files))
				if noun == "include" { // It is a mistake only if it costs a copy.
					box.Write(files(inside("dst", c.files)))
				}
				s.ExecEnv = []string{"version=1.2"}
				use.set(&s, c.meant)
				s.DryRun = true
				requireSilence(t, s)

				use.set(&s, strings.ReplaceAll(c.pattern, "TOP", use.top))
				s.DryRun = false
				message := requireMistake(t, box, s, "the "+noun+" pattern")
				literal := regexp.MustCompile(`as it stands, write (".*?") in .*; otherwise .*` + regexp.QuoteMeta(strconv.Quote(c.meant))).FindStringSubmatch(message)
				require.NotNil(t, literal, message)

				// The literal reading is no mistake either.
				_, s = sandbox(t, inside(use.top, c.files))
				pattern, err := strconv.Unquote(literal[1])
				require.NoError(t, err)
				use.set(&s, pattern)
				for _, hint := range hintsOf(t, s) {
					require.NotContains(t, hint, "otherwise")
				}
			})
		}
	}
}

func TestNoNearMiss(t *testing.T) {
	for noun, use := range uses {
		for _, c := range []struct{ why, pattern, files string }{
			{"it matches", "*.log", "d/a.log|A.LOG|z.log"},
			{"it matches", "TOP/keep", "keep|TOP/keep"},
			{"no respelling matches", "*.log", "a.txt|d/b.txt"},
			{"it is meant", "/*.log", "d/a.log|A.LOG"},
			{"it is meant", "/TOP/*.log", "a.log"},
			{"the top level is meant", "./*.log", "d/a.log"},
			{"another thing", "storage*", "app/Storage/a"},
			{"one alternative is enough", "{*.a,*.b}", "x.a|d/x.b"},
			{"a route group", "(shop)/**", "(shop)/a|shop/a"},
			{"a route group that is gone", "(shop)/**", "shop/a"},
			{"a copy", "*(1).txt", "1.txt|a1.txt"},
			{"a route", "$id.tsx", "$id.tsx|id.tsx"},
			{"a route that is gone", "$id.*", "index.tsx"},
			{"a comma in a name", "a,b.txt", "a,b.txt|a|b.txt"},
			{"a space in a name", "{a, b}", "a| b|b"},
			{"a name that sorts first", "!readme", "!readme|readme"},
		} {
			t.Run(noun+" "+c.pattern+" "+c.why, func(t *testing.T) {
				_, s := sandbox(t, inside(use.top, strings.ReplaceAll(c.files, "TOP", use.top)))
				use.set(&s, strings.ReplaceAll(c.pattern, "TOP", use.top))
				requireSilence(t, s)
			})
		}
	}
}

func TestNearMissesInContext(t *testing.T) {
	exclude := func(patterns ...string) func(*spec) { return func(s *spec) { s.Exclude = patterns } }
	include := func(patterns ...string) func(*spec) { return func(s *spec) { s.Include = patterns } }
	preserve := func(patterns ...string) func(*spec) { return func(s *spec) { s.Preserve.Include = patterns } }
	for name, c := range map[string]struct {
		files  string
		adjust func(*spec)
		// says is empty if the run is to pass in silence.
		says string
	}{
		"negated include":     {"src/a|src/d/id.pem", include("**", "!*.pem"), `"d/id.pem" would be copied|"**/*.pem" in Spec.Exclude`},
		"negated group":       {"src/a.js|src/b|src/a.min.js|dst/a.js", include("b", "!(*.min).js"), `"*.js" in Spec.Include and "*.min.js" in Spec.Exclude`},
		"negated exclude":     {"src/a|src/vendor/keep", exclude("vendor", "!vendor/keep"), `"/vendor/*", "!vendor/keep" in Spec.Ignore`},
		"preserve all but":    {"src/a|dst/data", preserve("!*.js"), `"data" would be deleted`},
		"negated twice":       {"src/a|dst/d/keep", func(s *spec) { s.Preserve.Exclude = []string{"d", "!d/keep"} }, `"d/keep" would be deleted|narrow the other`},
		"already shipped":     {"src/d/prod.env|src/a|dst/a|dst/d/prod.env", exclude("*.env"), "**/*.env"},
		"excluded to keep":    {"src/a|dst/d/a.db", func(s *spec) { s.Exclude, s.KeepExcluded = []string{"*.db"}, true }, `"d/a.db" would be deleted`},
		"it keeps something":  {"src/a|dst/a.db|dst/d/a.db", func(s *spec) { s.Exclude, s.KeepExcluded = []string{"*.db"}, true }, ""},
		"left out anyway":     {"src/a|src/d/a.log|src/e/.git/HEAD", exclude("d", "*.log", ".git"), ""},
		"not included anyway": {"src/a|src/d/a.log", func(s *spec) { s.Include, s.Exclude = []string{"a"}, []string{"*.log"} }, ""},
		"an empty directory":  {"src/a|dst/d/cache/", preserve("cache"), ""},
		"both cases":          {"src/a.JPG", include("*.jpg", "*.JPG"), ""},
		"kept anyway":         {"src/a|dst/d/a.db", preserve("d", "*.db"), ""},
		"nothing is deleted":  {"src/a|dst/d/a.db", func(s *spec) { s.Preserve.Include, s.NoDelete = []string{"*.db"}, true }, ""},
		"a source gives it":   {"src/d/a.db|dst/d/a.db", preserve("*.db"), ""},
		"case is ignored":     {"src/a|dst/d/A.LOG", func(s *spec) { s.Preserve.Include, s.IgnoreCase = []string{"*.log"}, true }, `"**/*.log"`},
		"it matches in another source": {"src/d/a.log|more/b.log", func(s *spec) {
			s.From, s.Exclude = append(s.From, treesync.Source{Path: "more"}), []string{"*.log"}
		}, ""},
		"a listed file": {"src/d/a.env", func(s *spec) { s.From[0].Files, s.Exclude = []string{"d/a.env"}, []string{"*.env"} }, "**/*.env"},
		"it matches outside the list": {"src/tests/a|src/d/tests/a", func(s *spec) {
			s.From[0].Files, s.Exclude = []string{"d/tests/a"}, []string{"tests"}
		}, ""},
		"a rule's exclude": {"src/d/a.png", func(s *spec) {
			s.Matching = []treesync.Matching{{Exclude: []string{"*.png"}, FileMode: 0o600}}
		}, `"**/*.png" in Matching.Exclude`},
	} {
		t.Run(name, func(t *testing.T) {
			box, s := sandbox(t, c.files)
			c.adjust(&s)
			if c.says == "" {
				requireSilence(t, s)
			} else {
				requireMistake(t, box, s, strings.Split(c.says, "|")...)
			}
		})
	}
}

// The files that matter come after more entries than any bounded search reads.
func TestTheSearchIsExactForWhatIsDeletedOrCopied(t *testing.T) {
	box, base := sandbox(t, "src/z/new.env|src/z/page.html|src/z/z/last.log|dst/z/page.html|dst/z/app.db")
	filler := tree{}
	for i := range 10_001 {
		filler[fmt.Sprint("src/a/", i)] = ""
	}
	box.Write(filler)
	base.DryRun = true
	for want, adjust := range map[string]func(*spec){
		"**/*.env":  func(s *spec) { s.Exclude = []string{"*.env"} },
		"**/*.db":   func(s *spec) { s.Preserve.Include = []string{"*.db"} },
		"**/*.html": func(s *spec) { s.Include = []string{"z/new.env", "*.html"} },
	} {
		s := base
		adjust(&s)
		_, err := treesync.Sync(t.Context(), s)
		require.ErrorIs(t, err, treesync.ErrLikelyMistake)
		require.ErrorContains(t, err, want)
	}
	box.Write(files("src/A.LOG"))
	base.Exclude = []string{"**/*.log"}
	requireSilence(t, base)
}

func TestAdviceIsInTheReadersTerms(t *testing.T) {
	for terms, want := range map[treesync.Terms]string{
		treesync.TermsFlags:  `--exclude ` + option.TermsFlags.Literal("**/it's $x") + ` instead`,
		treesync.TermsKeys:   `'**/it''s $x' in exclude instead`,
		treesync.TermsFields: `"**/it's $x" in Spec.Exclude instead`,
	} {
		_, s := sandbox(t, "src/d/it's $x")
		s.Exclude, s.Terms = []string{"it's $x"}, terms
		_, err := treesync.Sync(t.Context(), s)
		require.ErrorContains(t, err, want)
	}
}

func TestAPatternThatHasMatchedIsMeant(t *testing.T) {
	for noun, use := range uses {
		for _, pattern := range []string{"z/*.log", "**/*.log"} {
			t.Run(noun+" "+pattern, func(t *testing.T) {
				box, s := recorded(t, inside(use.top, "z/a.log"))
				use.set(&s, pattern)
				requireSilence(t, s)

				require.NoError(t, os.Remove(box.Path(use.top+"/z/a.log")))
				box.Write(files("dst/z/B.LOG"))
				box.Write(files(inside(use.top, "z/B.LOG")))
				forgetful := s
				forgetful.CacheDir, forgetful.DryRun = "", true
				box.Write(tree{"dst/z/B.LOG": "differs"})
				_, err := treesync.Sync(t.Context(), forgetful)
				require.ErrorIs(t, err, treesync.ErrLikelyMistake)

				requireSilence(t, s)
				box.Write(tree{use.top + "/z/B.LOG": "again"})
				requireSilence(t, s) // The run in between has not forgotten it.
			})
		}
	}
}

func TestAMatchIsRememberedWhereverItLies(t *testing.T) {
	box, s := recorded(t, "src/z/build/bin|src/z/deep/a.log")
	filler := tree{}
	for i := range 2_001 {
		filler[fmt.Sprint("src/a/", i, ".tmp")] = ""
	}
	box.Write(filler)
	s.Exclude = []string{"a/*.tmp", "**/*.log", "z/build"}
	s.Force = true // Even such a run learns.
	requireSilence(t, s)

	require.NoError(t, os.RemoveAll(box.Path("src/z")))
	box.Write(files("src/y/z/build/info.go|src/y/A.LOG"))
	s.Force = false
	requireSilence(t, s)
}

func TestAPreservePatternIsNotAboutOwnCopies(t *testing.T) {
	box, s := recorded(t, "src/a|src/blog/uploads/a.png|src/shop/uploads/b.png")
	s.Preserve.Include = []string{"uploads"}
	requireSilence(t, s)
	require.NoError(t, os.RemoveAll(box.Path("src/blog")))
	requireSilence(t, s)

	box.Write(files("dst/shop/uploads/mine.png"))
	requireMistake(t, box, s, "mine.png")
}

// Each row gives the excludes, and the files that they were meant to leave.
func TestTheAdviceForAnExceptionWorks(t *testing.T) {
	const all = "a.js|a.log|keep.log|d/b.log|d/keep.log|d/build/x|vendor/v|vendor/lib/v|vendor/lib/keep/k"
	for excludes, gone := range map[string]string{
		"*.log !keep.log":                   "a.log|d/b.log",
		"**/*.{log,tmp} /build !keep.log":   "a.log|d/b.log",
		"vendor/ !vendor/lib":               "vendor/v",
		"vendor/** !vendor/lib/keep/**":     "vendor/v|vendor/lib/v",
		"**/{lib,build} !vendor/lib/keep/k": "vendor/lib/v|d/build/x",
	} {
		t.Run(excludes, func(t *testing.T) {
			box, s := sandbox(t, "src/"+strings.ReplaceAll(all, "|", "|src/"))
			s.Exclude = strings.Fields(excludes)
			_, err := treesync.Sync(t.Context(), s)
			require.ErrorIs(t, err, treesync.ErrLikelyMistake)
			advised := regexp.MustCompile(`and write (.*) in Spec.Ignore in place of the excludes`).FindStringSubmatch(err.Error())
			require.NotNil(t, advised, err)

			s.Exclude = nil
			require.NoError(t, json.Unmarshal([]byte("["+advised[1]+"]"), &s.Ignore))
			requireSilence(t, s)
			want := files(all)
			for path := range files(gone) {
				delete(want, path)
			}
			box.Require("dst", want)
		})
	}
}
