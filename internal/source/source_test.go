package source_test

import (
	"io"
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/transform"
	"github.com/treesync/treesync/test/treetest"
)

type tree = treetest.Tree

// rig is a tree in memory, and sources in it.
type rig struct {
	t      *testing.T
	box    *treetest.Sandbox
	config source.Config
	inputs source.Inputs
}

func newRig(t *testing.T, files tree) *rig {
	box := treetest.New(t, treetest.Memory)
	box.Write(files)
	on := virtual.FromAfero(box.Engine, 0)
	dest, err := fsys.Locate(on, box.Path("dst"))
	require.NoError(t, err)
	return &rig{t: t, box: box, config: source.Config{FS: on, Dir: box.Root}, inputs: source.Inputs{Dest: dest, Log: &report.Log{}}}
}

func (r *rig) from(path string) *source.Source {
	s := &source.Source{
		Index: len(r.config.Sources), FS: r.config.FS, Path: r.box.Path(path), Label: path,
		Include: glob.NewSet(nil), Exclude: glob.NewSet(nil),
	}
	r.config.Sources = append(r.config.Sources, s)
	return s
}

// open returns the tree of the rig's sources.
func (r *rig) open() *source.Tree {
	sources, err := source.Open(r.t.Context(), &r.config, r.inputs)
	require.NoError(r.t, err)
	r.t.Cleanup(sources.Close)
	return sources
}

// given returns the files that the sources give, and the directories that hold none.
// What is wrong is left in the log.
func (r *rig) given() tree {
	sources, given := r.open(), tree{}
	err := sources.Walk(r.t.Context(), source.WalkOptions{}, func(item *source.Item) error {
		delete(given, path.Dir(item.Path)+"/")
		if item.Type == fsys.Directory {
			given[item.Path+"/"] = ""
		} else {
			given[item.Path] = r.content(sources, item.File)
		}
		return nil
	})
	require.Equal(r.t, sources.Log.Failed(), err != nil)
	return given
}

func (r *rig) content(sources *source.Tree, file source.File) string {
	content, err := sources.OpenFile(r.t.Context(), file)
	if err != nil {
		return "error: " + err.Error()
	}
	defer content.Close()
	text, err := io.ReadAll(content.Reader)
	require.NoError(r.t, err)
	return string(text)
}

func patterns(t *testing.T, reach glob.Reach, texts ...string) *glob.Set {
	var parsed []*glob.Pattern
	for _, text := range texts {
		pattern, err := glob.Parse(text, glob.Dialect{Reach: reach})
		require.NoError(t, err)
		parsed = append(parsed, pattern)
	}
	return glob.NewSet(parsed)
}

func renames(t *testing.T, match, to string) []transform.Rename {
	rule, err := transform.ParseRename(match, to)
	require.NoError(t, err)
	return []transform.Rename{rule}
}

func listOf(paths ...string) pathtree.Tree {
	list := pathtree.Tree{}
	for _, path := range paths {
		list.Cover(path)
	}
	return list
}

func TestSelectingAndPlacing(t *testing.T) {
	files := tree{"src/a.txt": "a", "src/d/b.txt": "b", "src/d/c.log": "c", "src/empty/": "", "src/.git/HEAD": "", "src/.treesync-tmp-1+0": ""}
	for name, c := range map[string]struct {
		adjust func(*source.Source)
		want   tree
	}{
		"everything but metadata and leftovers": {
			func(*source.Source) {},
			tree{"a.txt": "a", "d/b.txt": "b", "d/c.log": "c", "empty/": ""},
		},
		"an include leaves no skeleton": {
			func(s *source.Source) { s.Include = patterns(t, glob.ContentsIfNamed, "**/*.log") },
			tree{"d/c.log": "c"},
		},
		"an exclude beats an include": {
			func(s *source.Source) {
				s.Include, s.Exclude = patterns(t, glob.ContentsIfNamed, "d"), patterns(t, glob.Contents, "d/*.log")
			},
			tree{"d/b.txt": "b"},
		},
		"no empty directories": {
			func(s *source.Source) { s.NoEmptyDirs = true },
			tree{"a.txt": "a", "d/b.txt": "b", "d/c.log": "c"},
		},
		"a list of a file and a directory": {
			func(s *source.Source) { s.Files = listOf("d/b.txt", "empty") },
			tree{"d/b.txt": "b", "empty/": ""},
		},
		"an empty list": {
			func(s *source.Source) { s.Files = listOf() },
			tree{},
		},
		"strip drops what is above": {
			func(s *source.Source) { s.Strip = 1 },
			tree{"b.txt": "b", "c.log": "c"},
		},
		"flatten, rename, then into": {
			func(s *source.Source) {
				s.Flatten, s.Into, s.Recipe.Renames = true, "x/y", renames(t, `(.)\.txt`, "text/$1_")
			},
			tree{"x/y/text/a_": "a", "x/y/text/b_": "b", "x/y/c.log": "c"},
		},
		"matching renames only its files": {
			func(s *source.Source) {
				recipe := transform.Recipe{Renames: renames(t, "^", "new-")}
				s.Matching = []source.Matching{{Include: patterns(t, glob.Itself, "d/"), Exclude: patterns(t, glob.Itself, "**/*.log"), Recipe: recipe}}
			},
			tree{"a.txt": "a", "d/new-b.txt": "b", "d/c.log": "c", "empty/": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, files)
			c.adjust(r.from("src"))
			require.Equal(t, c.want, r.given())
			require.False(t, r.inputs.Log.Failed())
		})
	}
}

func TestTwoSourcesThatGiveOnePath(t *testing.T) {
	for rule, want := range map[option.Duplicates]string{option.DuplicatesFirst: "one", option.DuplicatesLast: "two", option.DuplicatesFail: ""} {
		r := newRig(t, tree{"one/d/f": "one", "one/d/a": "a", "two/d/f": "two", "two/d/b": "b"})
		r.from("one")
		r.from("two").Duplicates = rule
		given := r.given()
		if want == "" {
			require.ErrorIs(t, r.inputs.Log.Refusal(), report.ErrDuplicate)
		} else {
			require.Equal(t, tree{"d/a": "a", "d/b": "b", "d/f": want}, given)
		}
	}
}

func TestAFileAgainstADirectoryClashesOnlyIfThatIsGiven(t *testing.T) {
	for _, noEmptyDirs := range []bool{false, true} {
		r := newRig(t, tree{"one/x": "file", "two/x/": ""})
		r.from("one")
		second := r.from("two")
		second.Duplicates, second.NoEmptyDirs = option.DuplicatesLast, noEmptyDirs
		r.given()
		require.Equal(t, !noEmptyDirs, r.inputs.Log.Failed())
	}
}

func TestAMissingListedFileIsRefused(t *testing.T) {
	for _, listed := range []string{"gone", "d/gone", "f/below"} {
		r := newRig(t, tree{"src/f": "", "src/d/": ""})
		r.from("src").Files = listOf(listed)
		r.given()
		require.ErrorIs(t, r.inputs.Log.Refusal(), report.ErrSourceMissing, listed)
	}
}

func TestAScopeLimitsWhatIsRead(t *testing.T) {
	r := newRig(t, tree{"src/d/f": "f", "src/d/g": "g", "src/e/h": "h"})
	r.from("src").Into = "in"
	r.inputs.Scope = pathtree.Entries("in/d/f")
	require.Equal(t, tree{"in/d/f": "f"}, r.given())
}

func TestOmissionsNameTheRuleEvenUnderFlatten(t *testing.T) {
	r := newRig(t, tree{"src/d/e/f": ""})
	s := r.from("src")
	s.Flatten, s.Exclude = true, patterns(t, glob.Contents, "d")
	var omitted []string
	r.inputs.OnOmit = func(o source.Omission) { omitted = append(omitted, o.Target+": "+o.Reason) }
	require.Empty(t, r.given())
	require.Equal(t, []string{`f: the exclude pattern "d"`}, slices.Compact(omitted))
}
