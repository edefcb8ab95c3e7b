package glob

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/pathtree"
)

func enter(state State, dir string) State {
	for _, name := range pathtree.Split(dir) {
		state = state.Enter(name)
	}
	return state
}

func TestPruning(t *testing.T) {
	for _, c := range []struct{ pattern, dead, total, neither string }{
		{"a/b", "b|a/b|a/c", "", ".|a"},
		{"*.log", "a|a.log", "", "."},
		{"**/*.log", "", "", ".|a|a/b.log"},
		{"a/**", "b", "a|a/b", "."},
		{"a/*", "a/b", "", "a"},
		{"a/*/**", "b", "a|a/b", "."},
		{"**/*", "", ".|a", ""},
		{"*/*/**", "", "a", "."},
		{"**/x/", "", "x|a/x|x/a", ".|a"},
		{"{a/b,c/}", "b|a/b", "c", "a"},
	} {
		root := newSet(t, Dialect{}, c.pattern).Root()
		for dirs, want := range map[*string][2]bool{&c.dead: {true, false}, &c.total: {false, true}, &c.neither: {}} {
			for _, dir := range paths(*dirs) {
				state := enter(root, dir)
				assert.Equal(t, want, [2]bool{state.Dead(), state.Total() != nil}, "dead and total of %q in %q", c.pattern, dir)
			}
		}
	}
}

func TestEmptySet(t *testing.T) {
	assert.True(t, NewSet(nil).Empty())
	assert.False(t, newSet(t, Dialect{}, "a").Empty())
	for _, state := range []State{{}, NewSet(nil).Root()} {
		assert.True(t, state.Dead())
		assert.Nil(t, state.Total())
		assert.Nil(t, state.MatchPath("a/b"))
	}
}

func TestEmptyNameMatchesNoSegment(t *testing.T) {
	root := newSet(t, Dialect{}, "*", "*/*").Root()
	for _, path := range []string{"", "a/", "/a"} {
		assert.Nil(t, root.MatchPath(path), "path %q", path)
	}
}

func TestFirstPatternIsNamedAndAllAreListed(t *testing.T) {
	set := newSet(t, Dialect{}, "b", "a*", "*a", "d/**/*", "d/*/**")
	assert.Equal(t, "a*", set.Root().Match("a").Text)
	assert.Equal(t, "d/**/*", set.Root().Enter("d").Total().Text)
	assert.Equal(t, []int{1, 2}, slices.Sorted(set.Root().Matches("a")))
}

func TestOr(t *testing.T) {
	root := newSet(t, Dialect{}, "a/x", "A/y").Root()
	lower, upper, dead := root.Enter("a"), root.Enter("A"), root.Enter("b")
	assert.NotNil(t, lower.Or(upper).Match("x"))
	assert.NotNil(t, lower.Or(upper).Match("y"))
	assert.NotNil(t, lower.Or(dead).Match("x"))
	assert.NotNil(t, dead.Or(upper).Match("y"))
	assert.True(t, dead.Or(dead).Dead())
	assert.Nil(t, lower.Match("y"), "the operands are left alone")
}

func TestEverySegmentCanStandAtTheEdgeOfAWord(t *testing.T) {
	for padding := 1; padding <= 130; padding++ {
		root := newSet(t, Dialect{}, strings.Repeat("p/", padding-1)+"p", "a/**/b/**", "**/c").Root()
		for path, want := range map[string]string{"a/b": "a/**/b/**", "a/x/y/b/z": "a/**/b/**", "c": "**/c", "x/y/c": "**/c"} {
			require.NotNil(t, root.MatchPath(path), "%q after %d segments", path, padding)
			require.Equal(t, want, root.MatchPath(path).Text)
		}
		require.Nil(t, root.MatchPath("a/x"))
		require.Nil(t, enter(root, "a/x").Total())
		require.NotNil(t, enter(root, "a/x/b").Total())
	}
}

func TestManyPatterns(t *testing.T) {
	var texts []string
	for i := range 300 {
		texts = append(texts, fmt.Sprintf("d%d/**/*.e%d", i, i))
	}
	root := newSet(t, Dialect{}, texts...).Root()
	for i, text := range texts {
		found := root.MatchPath(fmt.Sprintf("d%d/x/f.e%d", i, i))
		require.NotNil(t, found, text)
		require.Equal(t, text, found.Text)
		require.Nil(t, root.MatchPath(fmt.Sprintf("d%d/x/f.e%d", i, i+1)))
	}
	assert.True(t, root.Enter("d300").Dead())
}

func TestMatchingANameAllocatesNothing(t *testing.T) {
	state := newSet(t, Dialect{Reach: Contents}, "**/*.log", "[A-Z]?*.{go,js}", "Main.go").Root()
	ignores := Ignores{}.With(parseIgnore(t, "*.log\n[A-Z]*.go\n!Main.go\n"))
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		for _, name := range []string{"Main.go", "a.log", "other"} {
			state.Match(name)
			state.Total()
			ignores.Match(name, false)
		}
	}))
}
