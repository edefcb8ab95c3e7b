package glob

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// allocated stands in for a clock: it measures work alike on every machine.
func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// numbered returns braces with n alternatives, each a number and the suffix.
func numbered(n int, suffix string) string {
	options := make([]string, n)
	for i := range options {
		options[i] = fmt.Sprint(i, suffix)
	}
	return "{" + strings.Join(options, ",") + "}"
}

var repeat = strings.Repeat

func TestUpToTheLimits(t *testing.T) {
	long, deep := repeat("a", MaxLength), repeat("a/", MaxSegments-1)+"a"
	checkExamples(t, Dialect{Reach: Contents}, []example{
		{long, long, long[1:]},
		{deep, deep + "|" + deep + "/x", deep[2:]},
		{repeat("{a,b}", 10), "aaaaaaaaaa|bbbbbbbbbb", "a"},
		{"{" + repeat("a,", MaxAlternatives-1) + "b}", "a|b", "c"},
		// The slashes of different alternatives do not add up.
		{numbered(MaxSegments+1, "/x"), "0/x|256/x", "257/x"},
	})
}

func TestPastTheLimits(t *testing.T) {
	for _, c := range []struct{ pattern, limit string }{
		{repeat("a", MaxLength+1), "4096 bytes"},
		{repeat("{", 1<<20), "4096 bytes"},
		{repeat("a/", MaxSegments) + "a", "256 segments"},
		{"{" + repeat("a,", MaxAlternatives) + "b}", "1024 alternatives"},
		{"{" + repeat("{a,b}", 10) + ",c}", "1024 alternatives"},
		{repeat("{a,b}", 11), "1024 alternatives"},
		{repeat("{a,b}", 800), "1024 alternatives"},
		{repeat("{a,b}", 10) + repeat("[a]", 1300) + "{a,b}", "1024 alternatives"},
		{repeat("{a,b}", 10) + repeat("c", 119), "128 KiB"},
		{repeat("{a,b}", 10) + repeat("[c]", 1300), "128 KiB"},
		{repeat("{a,b}", 10) + repeat("{c}", 1300), "128 KiB"},
		{repeat("{a,b}", 10) + repeat("/**/*c*", 127), "128 KiB"},
		{repeat("{", 1300) + repeat("{a,b}", 10) + repeat("c}", 1300), "128 KiB"},
	} {
		var err error
		bytes := allocated(func() { _, err = Parse(c.pattern, Dialect{}) })
		assert.ErrorContains(t, err, "limit of "+c.limit, "pattern %.60q", c.pattern)
		assert.Less(t, bytes, 1<<20, "bytes to refuse %.60q", c.pattern)
	}
}

func TestIgnoreLineLimit(t *testing.T) {
	long := repeat("a", MaxLength)
	assert.NotNil(t, Ignores{}.With(parseIgnore(t, long)).Match(long, false))
	_, err := ParseIgnore("ignore", []byte("a\n"+long+"a\n"), new(Budget))
	assert.EqualError(t, err, "line 2 is longer than the limit of 4096 bytes")
}

// hostile would keep a backtracking matcher busy for ever. It means the same
// to Parse and to ParseIgnore.
var hostile = []example{
	{repeat("**/", 60) + "b", repeat("a/", 100) + "b", repeat("a/", 100) + "c"},
	{repeat("**/a/", 60) + "b", repeat("a/", 100) + "b", repeat("a/", 100) + "c"},
	{repeat("*a", 60) + "*b*", repeat("a", 254) + "b", repeat("a", 255)},
	{repeat("*?", 60) + "[b]", repeat("a", 254) + "b", repeat("a", 255)},
	{repeat("*[a-c]", 60) + "[d]", repeat("a", 254) + "d", repeat("a", 255)},
	{"*[" + repeat("b", 4000) + "a][c]", repeat("a", 254) + "c", repeat("a", 255)},
	{"a?" + repeat("*", 4000), "ab", "a"},
}

func TestHostilePatterns(t *testing.T) {
	checkExamples(t, Dialect{}, hostile)
	checkExamples(t, Dialect{IgnoreCase: true}, hostile)
	checkIgnoreExamples(t, hostile)
}

func TestBracesCostNoMoreThanWhatTheyStandFor(t *testing.T) {
	wide, name := repeat("{a,b}", 10), repeat("b", 10)
	for _, c := range []struct{ pattern, match string }{
		{wide + repeat("[c]", 39), name + repeat("c", 39)},
		{wide + repeat("{c}", 118), name + repeat("c", 118)},
		{wide + repeat("{}", 2000), name},
		{repeat("{", 118) + wide + repeat("c}", 118), name + repeat("c", 118)},
		{repeat("{a,", 1000) + "b" + repeat("}", 1000), "b"},
		{wide + repeat("/**/*c*", 16), name + repeat("/c", 16)},
	} {
		var set *Set
		bytes := allocated(func() { set = newSet(t, Dialect{}, c.pattern) })
		assert.Less(t, bytes, 16*MaxAlternatives*MaxLength, "bytes for %.60q", c.pattern)
		assert.NotNil(t, set.Root().MatchPath(c.match), "pattern %.60q", c.pattern)
	}
}

func TestIgnoreFilesCostNoMoreThanTheirSize(t *testing.T) {
	for _, line := range []string{"a", repeat("a/", 2000), repeat("[!a]", 1000), repeat("[[:alpha:]]", 370), "[" + repeat("[:", 2000) + "a]"} {
		text := repeat(line+"\n", 1<<16/(len(line)+1))
		var file *IgnoreFile
		bytes := allocated(func() { file = parseIgnore(t, text) })
		require.NotEmpty(t, file.rules)
		assert.Less(t, bytes, 600*len(text), "bytes for lines of %.40q", line)
	}
}

func TestPatternsAndIgnoreFilesShareALimit(t *testing.T) {
	wide, err := Parse(repeat("{a,b}", 10), Dialect{})
	require.NoError(t, err)
	var budget Budget
	for range MaxTotal / (MaxAlternatives + 1) {
		require.NoError(t, budget.Spend(wide.Cost()))
	}
	_, err = ParseIgnore("ignore", []byte(repeat("a\n", 1000)), new(budget))
	assert.ErrorIs(t, err, ErrTooMany)
	_, err = ParseDocker(".dockerignore", []byte(repeat("a\n", 100)), new(budget))
	assert.ErrorIs(t, err, ErrTooMany)
	assert.ErrorIs(t, budget.Spend(wide.Cost()), ErrTooMany)
}
