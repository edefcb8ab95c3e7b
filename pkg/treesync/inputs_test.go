package treesync_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestAFileLandsUnderItsName(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/app.conf.example": "a"})
		spec := box.Spec()
		spec.From[0] = treesync.Source{Path: "src/app.conf.example", Into: "etc", Name: "$1 [x].conf"}
		spec.Rename = []treesync.Rename{{Match: "conf", To: "other"}}
		mustSync(t, spec)
		box.Require("dst", tree{"etc/$1 [x].conf": "a"})

		spec.Into, spec.NoDelete = "src", true
		spec.From[0].Into, spec.From[0].Name = "", "app.conf"
		mustSync(t, spec)
		box.Require("src", tree{"app.conf.example": "a", "app.conf": "a"})
		require.Empty(t, mustSync(t, spec).changes)
	})
}

func TestBadNamesAreRefused(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": ""})
	spec := box.Spec()
	for _, name := range []string{"d/a", "/a", ".", "..", "a\x00", ".treesync-tmp-a+0"} {
		spec.From[0] = treesync.Source{Path: "src/a", Name: name}
		mustRefuse(t, box, spec, treesync.ErrInvalidSpec, "name")
	}
	spec.From[0] = treesync.Source{Path: "src", Name: "b"}
	mustRefuse(t, box, spec, treesync.ErrBadSource, "not a single file")
}

func TestAMissingSourceNamesOptional(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	spec := box.Spec()
	for terms, want := range map[treesync.Terms]string{
		treesync.TermsFields: "use Source.Optional",
		treesync.TermsKeys:   "use optional: true",
		treesync.TermsFlags:  "use a task file with optional: true",
	} {
		spec.Terms = terms
		mustRefuse(t, box, spec, treesync.ErrSourceMissing, want)
	}
}

// widePatterns returns patterns of 1,024 alternatives, each of which takes 2,050 of the limit of 400,000 segments.
func widePatterns(first, count int) (patterns []string) {
	for i := range count {
		patterns = append(patterns, fmt.Sprint(first+i, strings.Repeat("{a,b}", 10)))
	}
	return patterns
}

func TestPatternsShareOneLimit(t *testing.T) {
	const limit = "limit of 400000 segments"
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "", "rules": strings.Repeat("a\n", 100_000)})
	half := box.Spec()
	half.Exclude = widePatterns(0, 100)

	spec := half
	spec.Preserve.Include = widePatterns(100, 100)
	mustRefuse(t, box, spec, treesync.ErrLimit, limit)

	spec = half
	spec.IgnoreFiles = []string{"rules"}
	mustRefuse(t, box, spec, treesync.ErrLimit, limit, "rules")

	spec = box.Spec()
	spec.Into, spec.Exclude = "other", widePatterns(100, 100)
	group := treesync.Group{Tasks: []treesync.Task{{Name: "a", Spec: half}, {Name: "b", Spec: spec}}}
	require.ErrorIs(t, group.Run(t.Context(), treesync.GroupOptions{}), treesync.ErrLimit)

	half.From = append(half.From, treesync.Source{Path: "src", Into: "again"})
	require.NoError(t, half.Validate(), "a list that two sources share counts once")
}

func TestOnlyTheIgnoreFilesAboveADirectoryCountTogether(t *testing.T) {
	rules := strings.Repeat("a/b/c/d/e/f/g/h/i/j\n", 21_000)
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/one/.gitignore": rules, "src/two/.gitignore": rules})
	spec := box.Spec()
	spec.Gitignore, spec.DryRun = true, true
	mustSync(t, spec)

	box.Write(tree{"src/.gitignore": rules})
	mustRefuse(t, box, spec, treesync.ErrLimit, "one", "limit of 400000 segments")
}
