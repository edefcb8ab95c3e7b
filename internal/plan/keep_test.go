package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/test/treetest"
	"github.com/treesync/treesync/test/treetest/plantest"
)

func patternSet(t *testing.T, texts string, reach glob.Reach) *glob.Set {
	var patterns []*glob.Pattern
	for text := range strings.FieldsSeq(texts) {
		pattern, err := glob.Parse(text, glob.Dialect{Reach: reach})
		require.NoError(t, err)
		patterns = append(patterns, pattern)
	}
	return glob.NewSet(patterns)
}

// The source has the directory "given". Every file of the destination is stale.
func TestWouldKeepAgreesWithThePlan(t *testing.T) {
	all := strings.Fields("a given/b given/d/c old/b old/d/c old/.git/HEAD")
	for name, c := range map[string]struct {
		preserve, exclude, hooked string
		noDelete                  bool
		kept                      string
	}{
		"no rule":                        {kept: "old/.git/HEAD"},
		"nothing is deleted":             {noDelete: true, kept: strings.Join(all, " ")},
		"a directory":                    {preserve: "old", kept: "old/b old/d/c old/.git/HEAD"},
		"any depth":                      {preserve: "**/c", kept: "given/d/c old/d/c old/.git/HEAD"},
		"an exclude reaches what is old": {preserve: "**", exclude: "given old", kept: "a given/b given/d/c old/.git/HEAD"},
		"only an exclude":                {exclude: "*/d", kept: "a given/b old/b old/.git/HEAD"},
		"the hook keeps a directory":     {hooked: "old/d", kept: "old/d/c old/.git/HEAD"},
		"the hook beats an exclude":      {preserve: "a", exclude: "a", hooked: "a", kept: "a old/.git/HEAD"},
		"the hook sees only what is old": {hooked: "given", kept: "old/.git/HEAD"},
	} {
		t.Run(name, func(t *testing.T) {
			box := treetest.New(t, treetest.Memory)
			box.Write(treetest.Tree{"src/given/new": ""})
			for _, path := range all {
				box.Write(treetest.Tree{"dst/" + path: ""})
			}
			options := plantest.Options()
			rules := &options.Keep
			rules.Preserve = patternSet(t, c.preserve, glob.Contents)
			rules.PreserveExclude = patternSet(t, c.exclude, glob.Itself)
			rules.NoDelete = c.noDelete
			rules.Hook = func(path string, _ fsys.Type) bool { return path == c.hooked }
			made, _ := plantest.Make(t, box, options)

			for _, path := range all {
				want := slices.Contains(strings.Fields(c.kept), path)
				sourceDirs := strings.Count(path, "given/")
				assert.Equal(t, want, rules.WouldKeep(nil, nil, pathtree.Split(path), fsys.File, sourceDirs), "WouldKeep: %s", path)
				assert.Equal(t, want, !slices.Contains(plantest.Steps(made), "delete "+path), "the plan: %s", path)
			}
		})
	}
}

func TestWouldKeepANameThatIsNotKnownYet(t *testing.T) {
	rules := plantest.Options().Keep
	rules.Preserve = patternSet(t, "logs/*.txt", glob.Contents)
	assert.True(t, rules.WouldKeep(nil, nil, []string{"logs", ""}, fsys.Missing, 0))
	assert.False(t, rules.WouldKeep(nil, nil, []string{"other", ""}, fsys.Missing, 0))
}
