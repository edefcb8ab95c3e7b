package transform_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/transform"
)

// transformed returns the copy of a text, or the error's message.
func transformed(t *testing.T, recipe transform.Recipe, text string) string {
	content, err := recipe.Apply(t.Context(), transform.NewBudget(), strings.NewReader(text), int64(len(text)))
	if errors.Is(err, transform.ErrBinary) {
		return text
	}
	if err != nil {
		return "error: " + err.Error()
	}
	defer content.Release()
	return string(content.Bytes)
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
		{",", `\r\n\t`, "a,b", "a\r\n\tb"},
		{",", `\\n\.\`, ",", `\n.\`},
		{"(a)|(b)", "[$2]", "ab", "[][b]"},
		{"^v=1", "v=2", "\ufeffv=1", "\ufeffv=2"},
		{`\A\x{FEFF}`, "", "\ufeffv=1", "v=1"},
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
	require.Contains(t, transformed(t, transform.TextRecipe(map[string]string{}, nil, nil, ""), "\n$x"), `expand has no value for "x"`)
	growing := transform.TextRecipe(nil, nil, replacing(t, "a", strings.Repeat("b", 5<<20)), "")
	require.Contains(t, transformed(t, growing, strings.Repeat("a", 13)), "larger than the limit of 64 MiB")
}

func TestABackslashBeforeALetterOrADigitIsRefused(t *testing.T) {
	for _, to := range []string{`\1`, `\U$1`, `\g<1>`, `C:\dir`, `\é`} {
		_, err := transform.ParseRename("(.*)", to)
		assert.ErrorContains(t, err, "$1", to)
	}
}

func TestUTF16StaysUTF16(t *testing.T) {
	recipe := transform.TextRecipe(nil, map[string]string{"V": "é😀"}, replacing(t, "^v", "w"), option.EOLCRLF)
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		encode := func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			require.NoError(t, err)
			return encoded
		}
		assert.Equal(t, encode("w=é😀\r\n\ufffd上\r\n"), transformed(t, recipe, encode("v=@V@\n\ufffd上\r\n")))
		for _, untouched := range []string{encode("@V@\x00"), encode("@V@")[2:], encode("plain") + "odd"} {
			assert.Equal(t, untouched, transformed(t, recipe, untouched))
		}
		assert.Contains(t, transformed(t, recipe, encode("@V@")+"odd"), "not valid UTF-16")
	}
	const utf32 = "\xff\xfe\x00\x00\n\x00\x00\x00"
	assert.Equal(t, utf32, transformed(t, recipe, utf32))
}

func TestRulesThatMultiplyMeetALimit(t *testing.T) {
	doubling := slices.Repeat(replacing(t, "a+", "$0$0"), 40)
	assert.Contains(t, transformed(t, transform.TextRecipe(nil, nil, doubling, ""), "a"), "16 times its size")
	assert.Len(t, transformed(t, transform.TextRecipe(nil, nil, doubling[:17], ""), "a"), 1<<17)

	rename, err := transform.ParseRename(".+", "$0$0")
	require.NoError(t, err)
	_, err = transform.NewName(slices.Repeat([]transform.Rename{rename}, 40), "a")
	assert.ErrorContains(t, err, "limit of 4096 bytes")
}

func TestAFileWaitsForRoomInTheBudget(t *testing.T) {
	const claimed = transform.MaxSize / 3
	tokens := transform.TextRecipe(nil, map[string]string{"A": strings.Repeat("x", 1<<20)}, nil, "")
	for name, c := range map[string]struct {
		text string
		size int64
	}{"large files": {"text", claimed}, "small files that grow": {"@A@", 3}} {
		synctest.Test(t, func(t *testing.T) {
			budget := transform.NewBudget()
			opened := make(chan *transform.Content, 2)
			for range 2 {
				go func() {
					content, err := tokens.Apply(t.Context(), budget, strings.NewReader(c.text), c.size)
					assert.NoError(t, err)
					opened <- content
				}()
			}
			for range 2 {
				synctest.Wait()
				require.Len(t, opened, 1, name)
				(<-opened).Release()
			}
		})
	}
}
