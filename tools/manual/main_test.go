package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/cli"
	"github.com/treesync/treesync/test/treetest"
)

func TestTheKeysOfEachPlaceAreDescribed(t *testing.T) {
	t.Chdir("../..")
	page, err := render(cli.Command())
	require.NoError(t, err)
	for _, key := range []string{"vars", "into", "dependsOn", "unpack", "rename", "caseSensitive"} {
		assert.Regexp(t, "\n.B "+key+"\n[A-Z]", page)
	}
}

func TestEveryFlagIsDescribedOnce(t *testing.T) {
	t.Chdir("../..")
	root := cli.Command()
	page, err := render(root)
	require.NoError(t, err)
	for _, command := range root.Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Name != "version" { // The synopsis has it.
				assert.Equal(t, 1, strings.Count(page, option(flag)+"\n"), flag.Name)
			}
		})
	}
}

func TestWhatIsToBeTypedSurvivesTypesetting(t *testing.T) {
	t.Chdir("../..")
	dir := filepath.Join(t.TempDir(), "man")
	require.NoError(t, write(dir))
	page := filepath.Join(dir, "treesync.1")
	require.FileExists(t, page)
	treetest.NeedProgram(t, "groff")
	var warnings strings.Builder
	groff := exec.Command("groff", "-man", "-ww", "-Tutf8", "-P-cbou", page)
	groff.Stderr = &warnings
	text, err := groff.Output()
	require.NoError(t, err)
	assert.Empty(t, warnings.String())
	assert.Contains(t, string(text), "treesync sync src out --ignore '*.log' --preserve /uploads\n")
	assert.Contains(t, string(text), "--from [SUBDIR=]PATH\n")
	assert.Contains(t, string(text), "\n         tasks:\n           dist:\n")
}
