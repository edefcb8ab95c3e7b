package source_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// walk returns the items in the order of their visits.
func walk(t *testing.T, sources *source.Tree, options source.WalkOptions) (items []source.Item) {
	require.NoError(t, sources.Walk(t.Context(), options, func(item *source.Item) error {
		items = append(items, *item)
		return nil
	}))
	return items
}

func pathsOf(items []source.Item) (paths []string) {
	for _, item := range items {
		paths = append(paths, item.Path)
	}
	return paths
}

func TestATreeNeedsNoDestinationAndCanBeReadAgain(t *testing.T) {
	r := newRig(t, tree{"src/a/b": "bb", "src/a.txt": "", "src/e/": ""})
	r.from("src")
	r.inputs = source.Inputs{}
	sources := r.open()
	items := walk(t, sources, source.WalkOptions{Stat: true})
	require.Equal(t, []string{"a", "a/b", "a.txt", "e"}, pathsOf(items))
	assert.EqualValues(t, 2, items[1].Info.Size)
	assert.Equal(t, fsys.Directory, items[0].Info.Type)

	r.box.Write(tree{"src/e/new": ""})
	assert.Equal(t, []string{"a", "a/b", "a.txt", "e", "e/new"}, pathsOf(walk(t, sources, source.WalkOptions{})))
}

func TestALargeWalkIsInOrderAndReadsOnlyALittleAhead(t *testing.T) {
	const flat, dirs, filesEach = 10_000, 200, 100
	files := tree{}
	for i := range flat {
		files[fmt.Sprintf("src/flat/%d", i)] = ""
	}
	for i := range dirs * filesEach {
		files[fmt.Sprintf("src/nested/%d/%d/%d", i%10, i%dirs, i)] = ""
	}
	r := newRig(t, files)
	r.from("src")
	var inspected atomic.Int64
	options := source.WalkOptions{Jobs: 4, Inspect: func(*work.Worker, *source.Item) error {
		inspected.Add(1)
		return nil
	}}
	var visited, lead int64
	var last []string
	require.NoError(t, r.open().Walk(t.Context(), options, func(item *source.Item) error {
		names := strings.Split(item.Path, "/")
		if slices.Compare(last, names) >= 0 {
			return fmt.Errorf("%v came after %v", names, last)
		}
		last = names
		if item.Type == fsys.File {
			visited++
		}
		lead = max(lead, inspected.Load()-visited)
		return nil
	}))
	assert.EqualValues(t, len(files), visited)
	assert.Less(t, lead, visited/2)
}

func TestAWalkEndsWithItsVisitorsErrorButGoesOnAfterAFilesError(t *testing.T) {
	r := newRig(t, tree{"src/a": "", "src/b": "", "src/c": ""})
	r.from("src")
	broken := errors.New("broken")
	var visited []string
	visit := func(item *source.Item) error {
		visited = append(visited, item.Path)
		return nil
	}
	require.ErrorIs(t, r.open().Walk(t.Context(), source.WalkOptions{}, func(item *source.Item) error {
		visited = append(visited, item.Path)
		return broken
	}), broken)
	assert.Equal(t, []string{"a"}, visited)

	visited = nil
	options := source.WalkOptions{Inspect: func(_ *work.Worker, item *source.Item) error {
		return map[string]error{"b": broken}[item.File.SourcePath()]
	}}
	require.ErrorIs(t, r.open().Walk(t.Context(), options, visit), broken)
	assert.Equal(t, []string{"a", "c"}, visited)
}

func TestAnArchiveIsLeftOutWithTheDirectoryThatOnlyHoldsIt(t *testing.T) {
	r := newRig(t, tree{"src/app.zip": "another"})
	r.from("src")
	locate := func() *fsys.Location {
		at, err := fsys.Locate(r.config.FS, r.box.Path("src/dist/app.zip"))
		require.NoError(t, err)
		return at
	}
	r.inputs = source.Inputs{Archive: locate()}
	openedEarly := r.open()
	r.box.Write(tree{"src/dist/app.zip": "", "src/dist/" + fsys.TempName(0): ""})
	assert.Equal(t, []string{"app.zip"}, pathsOf(walk(t, openedEarly, source.WalkOptions{})))

	r.inputs.Archive = locate()
	assert.Equal(t, tree{"app.zip": "another"}, r.given())
	r.box.Write(tree{"src/dist/notes": ""})
	assert.Equal(t, tree{"app.zip": "another", "dist/notes": ""}, r.given())
}

func TestAScopeShowsExactlyItsPartOfTheWholeTree(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		somePath := func() string {
			return oneOf("", "a/", "b/") + oneOf("", "a/", "b/") + oneOf("x.txt", "y.log", "a/", "b/")
		}
		files := tree{"one/": "", "two/": ""}
		for range 10 {
			files[oneOf("one/", "two/")+somePath()] = ""
		}
		r := newRig(t, files)
		for i, name := range []string{"one", "two"} {
			s := r.from(name)
			s.Duplicates, s.DirPerm = option.DuplicatesFirst, []fs.FileMode{0o700, 0o750}[i]
			s.Into, s.Strip = oneOf("", "", "a", "a/b"), random.IntN(3)/2
			s.Flatten, s.NoEmptyDirs = random.IntN(6) == 0, random.IntN(3) == 0
			if random.IntN(2) == 0 {
				s.Include = patterns(t, glob.ContentsIfNamed, "**/*.txt")
			}
			if random.IntN(4) == 0 {
				s.Recipe.Renames = renames(t, `y\.log`, oneOf("x.txt", "b/x.txt"))
			}
		}
		whole := walk(t, r.open(), source.WalkOptions{Stat: true})

		for _, scope := range []pathtree.Scope{pathtree.Subtrees(somePath(), somePath()), pathtree.Entries(somePath(), somePath())} {
			describe := func(items []source.Item, isShown func(path string) bool) (lines []string) {
				for _, item := range items {
					if isShown(item.Path) {
						lines = append(lines, fmt.Sprint(item.Path, item.Type, item.Info.Perm, item.Info.ID))
					}
				}
				return lines
			}
			want := describe(whole, scope.Reaches)
			r.inputs.Scope = scope
			got := describe(walk(t, r.open(), source.WalkOptions{Stat: true}), func(string) bool { return true })
			require.Equal(t, want, got, "seed %d, scope %v", seed, scope)
		}
	}
}

func TestAScopeLooksAtNothingBesideItsPaths(t *testing.T) {
	r := newRig(t, tree{"one/top/d/e/f": "f", "one/top/d/beside/g": "", "one/top/beside/h": "", "two/beside/i": "", "three/beside/j": ""})
	flat := r.from("two")
	flat.Into, flat.Flatten = "in/flat", true
	r.from("three").Into = "elsewhere"
	stripped := r.from("one")
	stripped.Into, stripped.Strip = "in/side", 1
	r.inputs.Scope = pathtree.Subtrees("in/side/d/e")
	r.config.SkipDir = func(_ int, path string) bool {
		assert.NotContains(t, path, "beside")
		return false
	}
	require.Equal(t, tree{"in/side/d/e/f": "f"}, r.given())
}

func TestWhetherASourceSelectsAnyFileIsKnownOutsideTheScope(t *testing.T) {
	r := newRig(t, tree{"full/d/f": "", "empty/d/": ""})
	r.from("full")
	r.from("empty")
	r.inputs.Scope = pathtree.Subtrees("gone")
	sources := r.open()
	require.Empty(t, walk(t, sources, source.WalkOptions{}))
	work.Run(t.Context(), 1, func(w *work.Worker) {
		assert.True(t, sources.Roots[0].SelectsAny(w))
		assert.False(t, sources.Roots[1].SelectsAny(w))
	})
}
