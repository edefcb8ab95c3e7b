package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// hintsOf returns the hints of a dry run.
func hintsOf(t *testing.T, spec treesync.Spec) (hints []string) {
	spec.DryRun = true
	spec.OnWarning = func(warning treesync.Warning) {
		if warning.Kind == treesync.WarnHint {
			hints = append(hints, warning.Message)
		}
	}
	_, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	return hints
}

// withStale returns a spec for a destination that holds some paths, which are separated by "|".
func withStale(t *testing.T, paths string) treesync.Spec {
	box := treetest.New(t, treetest.Memory)
	box.Write(treetest.Tree{"src/wanted": ""})
	for path := range strings.SplitSeq(paths, "|") {
		box.Write(treetest.Tree{"site/out/" + path: ""})
	}
	spec := box.Spec()
	spec.Into = "site/out"
	return spec
}

func TestNearMisses(t *testing.T) {
	for _, c := range []struct{ pattern, stale, variant, example string }{
		{"*.log", "z/a.log|d/b.log|d/c.log", "**/*.log", "d/b.log"},
		{"cache/", "d/cache", "**/cache/", "d/cache"},
		{"cache/**", "d/cache", "**/cache/**", "d/cache"},

		{"out/keep", "keep", "keep", "keep"},
		{"./site/out/*.txt", "a.txt", "*.txt", "a.txt"},
		{"/sandbox/site/out/keep", "keep", "keep", "keep"},
		{`site\out\d\keep`, "d/keep", "d/keep", "d/keep"},

		{"readme.md", "README.md", "README.md", "README.md"},
		{"docs/**/*.jpg", "Docs/a/b.JPG", "Docs/**/*.JPG", "Docs/a/b.JPG"},
		{"*.{jpg,png}", "a.PNG", "*.{jpg,PNG}", "a.PNG"},
		{"été", "Été", "Été", "Été"},
		{"**/lib/*.js", "library/Lib/a.js", "**/Lib/*.js", "library/Lib/a.js"},
		{"[a-c]*.txt", "B.txt", "B.txt", "B.txt"},
		{"a\xff", "A\xff", "A\xff", "A\xff"},

		{"a.log", "d/a.log|A.log", "**/a.log", "d/a.log"}, // One hint is enough.
	} {
		spec := withStale(t, c.stale)
		spec.Preserve.Include = []string{c.pattern}
		want := fmt.Sprintf("the preserve pattern %q matches nothing; did you mean %q, which would keep %q?", c.pattern, c.variant, c.example)
		assert.Equal(t, []string{report.Readable(want)}, hintsOf(t, spec))
	}
}

func TestNoNearMiss(t *testing.T) {
	for _, c := range []struct{ why, pattern, stale string }{
		{"it matched", "*.log", "d/a.log|A.LOG|z.log"},
		{"it matched", "out/keep", "keep|out/keep"},
		{"no variant matches", "*.log", "a.txt|d/b.txt"},
		{"the top level is meant", "/a.log", "d/a.log"},
		{"the top level is meant", "./a.log", "d/a.log"},
		{"a path is meant", "d/a.log", "e/d/a.log"},
		{"it is no tail of the root", "site/keep", "keep"},
		{"it is the root alone", "out/", "keep"},
	} {
		spec := withStale(t, c.stale)
		spec.Preserve.Include = []string{c.pattern}
		assert.Empty(t, hintsOf(t, spec), "%q: %s", c.pattern, c.why)
	}
}

func TestNearMissesIgnoreCaseIfThePatternsDo(t *testing.T) {
	spec := withStale(t, "d/A.LOG|A.TXT|d/a.txt")
	spec.IgnoreCase, spec.Preserve.Include = true, []string{"*.log", "*.txt"}
	hints := hintsOf(t, spec)
	require.Len(t, hints, 1)
	require.Contains(t, hints[0], `did you mean "**/*.log", which would keep "d/A.LOG"?`)
}

func TestRulesThatDoNothing(t *testing.T) {
	tokens := map[string]string{"V": "1"}
	matching := func(pattern string) []treesync.Matching {
		return []treesync.Matching{{Include: []string{pattern}, Tokens: tokens}}
	}
	for name, c := range map[string]struct {
		adjust func(*treesync.Spec)
		// want is empty if there is to be no hint.
		want string
	}{
		"anchored matching": {func(s *treesync.Spec) { s.Matching = matching("*.json") }, `did you mean "**/*.json"`},
		"idle matching":     {func(s *treesync.Spec) { s.Matching = matching("**/*.xml") }, `"**/*.xml" matches nothing`},
		"useful matching":   {func(s *treesync.Spec) { s.Matching = matching("**/*.json") }, ""},
		"literal include":   {func(s *treesync.Spec) { s.Include = []string{"README", "COPYNG"} }, `"COPYNG" matches nothing`},
		"wild include":      {func(s *treesync.Spec) { s.Include = []string{"README", "**/*.xml"} }, ""},
		"negated include":   {func(s *treesync.Spec) { s.Include = []string{"**", "!README"} }, "negates nothing"},
		"negated exclude":   {func(s *treesync.Spec) { s.Exclude = []string{"!README"} }, "negates nothing"},
		"negated preserve":  {func(s *treesync.Spec) { s.Preserve.Include = []string{"!old"} }, "negates nothing"},
		"anchored exclude":  {func(s *treesync.Spec) { s.Exclude = []string{"*.json"} }, `would exclude "sub/m.json"`},
		"literal exclude":   {func(s *treesync.Spec) { s.Exclude = []string{"node_modules"} }, ""},
		"excluded, deleted": {func(s *treesync.Spec) { s.Exclude = []string{"old"} }, "Spec.KeepExcluded"},
		"excluded, kept":    {func(s *treesync.Spec) { s.Exclude, s.KeepExcluded = []string{"old"}, true }, ""},
		"UTF-16":            {func(s *treesync.Spec) { s.Tokens = tokens }, "since it is UTF-16"},
		"remote":            {func(s *treesync.Spec) { s.Into = "server:dir" }, "looks remote"},
		"strip on a file": {
			func(s *treesync.Spec) {
				s.From = append(s.From, treesync.Source{Path: "p.tgz", Strip: 1})
				s.NoDelete = true
			},
			"Source.Unpack",
		},
	} {
		t.Run(name, func(t *testing.T) {
			box := treetest.New(t, treetest.Memory)
			box.Write(treetest.Tree{"src/README": "", "src/sub/m.json": "@V@", "src/wide": "\xff\xfe@\x00", "p.tgz": "", "dst/old": ""})
			spec := box.Spec()
			c.adjust(&spec)
			hints := hintsOf(t, spec)
			spec.Strict = true
			_, err := treesync.Sync(t.Context(), spec)
			if c.want == "" {
				require.Empty(t, hints)
				require.NoError(t, err)
				return
			}
			require.Len(t, hints, 1)
			require.Contains(t, hints[0], c.want)
			require.ErrorIs(t, err, treesync.ErrStrict)
			box.Require("dst", treetest.Tree{"old": ""})
		})
	}
}

func TestALinkThatWouldDangle(t *testing.T) {
	treetest.NeedLinks(t)
	const link = treetest.LinkTo
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{
		"beside": "", "src/d/f": "", "src/skipped": "",
		"src/inside": link + "d/f", "src/broken": link + "nothing", "src/out": link + "../beside", "src/d/up": link + "../skipped",
	})
	spec := box.Spec()
	spec.Into, spec.Exclude = "deeper/dst", []string{"skipped"}
	hints := hintsOf(t, spec)
	require.Len(t, hints, 2)
	require.Contains(t, hints[0], `up" works in its source`)
	require.Contains(t, hints[1], `out" works in its source`)
}
