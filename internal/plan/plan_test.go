package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/test/treetest"
	"github.com/treesync/treesync/test/treetest/plantest"
)

type tree = treetest.Tree

var someDate = time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)

// ofOneDate returns a sandbox in which all files have the same time.
func ofOneDate(t *testing.T, files tree) *treetest.Sandbox {
	box := treetest.New(t, treetest.Memory)
	box.Write(files)
	for path := range files {
		box.Touch(path, someDate)
	}
	return box
}

func set(t *testing.T, reach glob.Reach, text string) *glob.Set {
	pattern, err := glob.Parse(text, glob.Dialect{Reach: reach})
	require.NoError(t, err)
	return glob.NewSet([]*glob.Pattern{pattern})
}

func TestDecisions(t *testing.T) {
	for name, c := range map[string]struct {
		files  tree
		adjust func(*plan.Options)
		// want is the steps, separated by commas.
		want string
	}{
		"new":                     {files: tree{"src/d/f": ""}, want: "create d, create d/f"},
		"equal":                   {files: tree{"src/f": "a", "dst/f": "a"}},
		"other size":              {files: tree{"src/f": "ab", "dst/f": "a"}, want: "update f"},
		"one size and date":       {files: tree{"src/f": "a", "dst/f": "b"}, want: "update f"},
		"stale":                   {files: tree{"src/f": "", "dst/f": "", "dst/d/g": ""}, want: "delete d, delete d/g"},
		"file to directory":       {files: tree{"src/x/f": "", "dst/x": ""}, want: "delete x, create x, create x/f"},
		"directory to file":       {files: tree{"src/x": "", "dst/x/f": ""}, want: "delete x, create x, delete x/f"},
		"leftover":                {files: tree{"src/": "", "dst/.treesync-tmp-1+0/f": ""}, want: "sweep .treesync-tmp-1+0, sweep .treesync-tmp-1+0/f"},
		"metadata in a stale one": {files: tree{"src/f": "", "dst/f": "", "dst/d/.git/HEAD": "", "dst/d/g": ""}, want: "delete d/g"},
		"a quick comparison": {
			files:  tree{"src/f": "a", "dst/f": "b"},
			adjust: func(o *plan.Options) { o.Compare = option.CompareQuick },
		},
		"preserve stops no overwrite": {
			files:  tree{"src/d/f": "new", "dst/d/f": "old", "dst/d/g": ""},
			adjust: func(o *plan.Options) { o.Keep.Preserve = set(t, glob.Contents, "d") },
			want:   "update d/f",
		},
		"a preserve exclude": {
			files: tree{"src/f": "", "dst/f": "", "dst/d/kept": "", "dst/d/tmp/x": ""},
			adjust: func(o *plan.Options) {
				o.Keep.Preserve, o.Keep.PreserveExclude = set(t, glob.Contents, "d"), set(t, glob.Itself, "d/tmp")
			},
			want: "delete d/tmp, delete d/tmp/x",
		},
		"preserve in another Unicode form": {
			files:  tree{"src/f": "", "dst/f": "", "dst/re\u0301sume\u0301s/cv": ""},
			adjust: func(o *plan.Options) { o.Keep.Preserve = set(t, glob.Contents, "résumés") },
		},
		"no removals": {
			files:  tree{"src/f": "", "src/x": "", "dst/x/": "", "dst/stale": ""},
			adjust: func(o *plan.Options) { o.Limits.NoRemovals = true },
			want:   "create f",
		},
		"a cap on sizes": {
			files:  tree{"src/large": "12345", "src/small": "1234"},
			adjust: func(o *plan.Options) { o.Limits.MaxFileSize = 4 },
			want:   "create small",
		},
	} {
		t.Run(name, func(t *testing.T) {
			box, options := ofOneDate(t, c.files), plantest.Options()
			if c.adjust != nil {
				c.adjust(&options)
			}
			before := box.Fingerprint("")
			p, log := plantest.Make(t, box, options)
			require.False(t, log.Failed())
			require.Equal(t, c.want, strings.Join(plantest.Steps(p), ", "))
			require.Equal(t, before, box.Fingerprint(""), "planning only reads")
		})
	}
}

func TestEqualBytesNeedAtMostTheirMetadata(t *testing.T) {
	box := ofOneDate(t, tree{"src/mode": "", "dst/mode": "", "src/time": "", "dst/time": ""})
	box.Chmod("dst/mode", 0o600)
	box.Touch("dst/time", someDate.Add(time.Hour))
	for attributes, want := range map[*plan.Attributes][]string{
		{}:              {"metadata mode", "metadata time"},
		{NoTimes: true}: {"metadata mode"},
		{NoPerms: true}: {"metadata time"},
	} {
		options := plantest.Options()
		options.Attributes = *attributes
		p, _ := plantest.Make(t, box, options)
		require.Equal(t, want, plantest.Steps(p))
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		files  tree
		adjust func(*plan.Options)
		want   error
	}{
		"kept in the way": {tree{"src/x": "", "dst/x/.git/": ""}, func(*plan.Options) {}, report.ErrInTheWay},
		"no deleting":     {tree{"src/x/": "", "dst/x": ""}, func(o *plan.Options) { o.Keep.NoDelete = true }, report.ErrInTheWay},
	} {
		options := plantest.Options()
		c.adjust(&options)
		_, log := plantest.Make(t, ofOneDate(t, c.files), options)
		assert.ErrorIs(t, log.Refusal(), c.want, name)
	}
}

func TestATimeIsRightIfItIsWhatTheVolumeWouldStore(t *testing.T) {
	wanted := someDate.Add(1234567891) // 1.234567891 s later
	fine, whole := time.Unix(1_800_000_000, 123456789), time.Unix(1_800_000_000, 0)
	fat := fsys.VolumeCaps{TimeStep: 2 * time.Second}
	for name, c := range map[string]struct {
		stored, changed time.Time
		volume          fsys.VolumeCaps
		isRight         bool
	}{
		"exact":                          {wanted, fine, fsys.VolumeCaps{}, true},
		"rounded by its volume":          {someDate.Add(time.Second), whole, fsys.VolumeCaps{}, true},
		"rounded, on a fine volume":      {someDate.Add(time.Second), fine, fsys.VolumeCaps{}, false},
		"a second off":                   {someDate, whole, fsys.VolumeCaps{}, false},
		"a second off, on FAT":           {someDate, whole, fat, true},
		"more than FAT would round away": {someDate.Add(-time.Second), whole, fat, false},
	} {
		gap := plan.WantedMeta{Modified: wanted}.DiffFrom(&fsys.Info{Type: fsys.File, Modified: c.stored, Changed: c.changed}, c.volume)
		assert.Equal(t, c.isRight, !gap.Time, name)
	}
}
