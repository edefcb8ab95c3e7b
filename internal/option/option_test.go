package option_test

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/option"
)

func TestChoices(t *testing.T) {
	assert.NoError(t, option.SymlinkRule.Check("follow"))
	assert.EqualError(t, option.SymlinkRule.Check("copy"), `"copy" is not one of keep, follow, skip`)
	assert.EqualError(t, option.CompareBy.Check(""), `"" is not one of auto, content, quick`)
}

func TestParseMode(t *testing.T) {
	for text, want := range map[string]fs.FileMode{
		"755": 0o755, "0755": 0o755, "0o755": 0o755, "0O755": 0o755, "001": 0o001, "777": 0o777,
	} {
		got, err := option.ParseMode(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "0o", "75", "000", "758", "4755", "-755", "+755", "0x1ed", "u+x", " 755"} {
		_, err := option.ParseMode(text)
		assert.ErrorContains(t, err, "is not a mode", text)
	}
}

func TestDuplicatesWinner(t *testing.T) {
	var first, last []option.Duplicates
	for _, text := range append([]string{""}, option.DuplicateRule.Choices()...) {
		choice := option.Duplicates(text)
		if choice.FirstWins() {
			first = append(first, choice)
		}
		if choice.LastWins() {
			last = append(last, choice)
		}
	}
	assert.ElementsMatch(t, []option.Duplicates{"first", "exclude"}, first)
	assert.ElementsMatch(t, []option.Duplicates{"last", "include", "warn"}, last)
}

func TestDefaultExcludesMatch(t *testing.T) {
	for _, test := range []struct{ name, vcs, gradle string }{
		{".git", ".git", ".git"},
		{".svn", ".svn", ".svn"},
		{".GIT", "", ""},
		{".github", "", ""},
		{".gitignore", "", ".gitignore"},
		{"CVS", "", "CVS"},
		{"notes~", "", "*~"},
		{"~", "", "*~"},
		{"#notes#", "", "#*#"},
		{"%notes%", "", "%*%"},
		{"#", "", ""},
		{"#notes%", "", ""},
		{".#notes", "", ".#*"},
		{"._notes", "", "._*"},
	} {
		assert.Equal(t, test.vcs, option.DefaultExcludes("").Match(test.name), test.name)
		assert.Equal(t, test.vcs, option.DefaultExcludesVCS.Match(test.name), test.name)
		assert.Equal(t, test.gradle, option.DefaultExcludesGradle.Match(test.name), test.name)
		assert.Empty(t, option.DefaultExcludesNone.Match(test.name), test.name)
	}
}
