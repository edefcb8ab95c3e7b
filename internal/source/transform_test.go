package source_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/transform"
)

func transformed(t *testing.T, recipe transform.Recipe, text string) string {
	r := newRig(t, tree{"src/f": text})
	r.from("src").Recipe = recipe
	return r.given()["f"]
}

func replacing(t *testing.T, match, to string) []transform.Replace {
	rule, err := transform.ParseReplace(match, to)
	require.NoError(t, err)
	return []transform.Replace{rule}
}

func TestReplace(t *testing.T) {
	for _, c := range []struct{ match, to, text, want string }{
		{"a", "b", "a a\na", "b b\nb"},
		{"^#.*$", "", "#x\ny #z\n", "\ny #z\n"},
		{`(\w+)=(\w+)`, "$2_=$1", "k=v", "v_=k"},
		{`(?P<n>\d+)`, `\$${n}`, "5", "$5"},
		{"a", "aa", "aa", "aaaa"},
		{"^v=.*$", "v=2", "v=1\r\nw=1\r\n", "v=2\r\nw=1\r\n"},
		{"(b)$", "[$1]", "a\r\nb\r\nb", "a\r\n[b]\r\n[b]"},
		{`\r`, "", "a\r\n", "a\n"},
		{"a", "b", "\xffa\xe9", "\xffb\xe9"},
		{"a", "b", "a\x00", "a\x00"},
		{"^", "# ", "a\nb\n", "# a\n# b\n"},
		{"$", ";", "a\r\nb\r\n", "a;\r\nb;\r\n"},
		{"$", ";", "a\nb", "a;\nb;"},
		{"^$", "-", "a\n\nb\n", "a\n-\nb\n"},
		{"^", "# ", "", ""},
		{`\z`, "end\n", "a\n", "a\nend\n"},
		{`\A`, "top\n", "", "top\n"},
	} {
		recipe := transform.TextRecipe(nil, nil, replacing(t, c.match, c.to), "")
		assert.Equal(t, c.want, transformed(t, recipe, c.text), "%q to %q in %q", c.match, c.to, c.text)
	}
}

func TestLineEndings(t *testing.T) {
	const mixed = "a\nb\r\nc\rd"
	require.Equal(t, "a\nb\nc\rd", transformed(t, transform.TextRecipe(nil, nil, nil, option.EOLLF), mixed))
	require.Equal(t, "a\r\nb\r\nc\rd", transformed(t, transform.TextRecipe(nil, nil, nil, option.EOLCRLF), mixed))
}

func TestTheRulesRunInTheirOrder(t *testing.T) {
	expand, tokens := map[string]string{"a": "@B@"}, map[string]string{"B": "c $a"}
	recipe := transform.TextRecipe(expand, tokens, replacing(t, "c ", "d\n"), option.EOLCRLF)
	require.Equal(t, "d\r\n$a @OTHER@ $", transformed(t, recipe, `${a} @OTHER@ \$`))
}

func TestALaterRecipeOverrides(t *testing.T) {
	task := transform.TextRecipe(nil, map[string]string{"A": "task", "B": "task"}, nil, option.EOLCRLF)
	own := transform.TextRecipe(nil, map[string]string{"B": "own"}, nil, option.EOLLF)
	require.Equal(t, "task own\n", transformed(t, task.With(own), "@A@ @B@\r\n"))
}

func TestWhatCannotBeTransformedIsNamed(t *testing.T) {
	require.Contains(t, transformed(t, transform.TextRecipe(map[string]string{}, nil, nil, ""), "\n$x"), `f:2: expand has no value for "x"`)
	growing := transform.TextRecipe(nil, nil, replacing(t, "a", strings.Repeat("b", 1<<20)), "")
	require.Contains(t, transformed(t, growing, strings.Repeat("a", 65)), "larger than the limit of 64 MiB")
}
