package treesync_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestOnlySyncsJustItsPaths(t *testing.T) {
	before := tree{"edited": "old", "other": "old", "gone": "x", "stale": "x", "d/gone": "x", "d/stale": "x", "e/gone": "x", "kind/x": "x", "keep/k": "k"}
	for _, c := range []struct {
		only    []string
		changes []string
	}{
		{[]string{}, nil},
		{[]string{"edited", "/gone", "never/was"}, []string{"update edited", "delete gone"}},
		{[]string{"new/a"}, []string{"create new", "create new/a"}},
		{[]string{"new"}, []string{"create new", "create new/a", "create new/b", "create new/layered"}},
		{[]string{"d/gone"}, []string{"delete d/gone"}},
		{[]string{"d"}, []string{"delete d", "delete d/gone", "delete d/stale"}},
		{[]string{"e/gone"}, []string{"delete e", "delete e/gone"}},
		{[]string{"kind"}, []string{"delete kind", "create kind", "delete kind/x"}},
		{[]string{"keep/k", "keep"}, nil},
	} {
		t.Run(fmt.Sprint(c.only), func(t *testing.T) {
			treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
				box.Write(tree{"src/edited": "new!", "src/other": "new!", "src/new/a": "a", "src/new/b": "b", "src/kind": "file", "more/layered": "l"})
				for path, content := range before {
					box.Write(tree{"dst/" + path: content})
				}
				spec := box.Spec()
				spec.From = append(spec.From, treesync.Source{Path: "more", Into: "new"})
				spec.Only, spec.Preserve.Include = c.only, []string{"keep"}
				require.Equal(t, c.changes, mustSync(t, spec).changes)
			})
		})
	}
}

func TestOnlyKeepsTheGuardsAndCanBeUndone(t *testing.T) {
	box := mirrored(t, tree{"src/a": "a", "src/b": "b", "src/c": "c"})
	spec := trashing(box)
	spec.Only = []string{"../out"}
	mustRefuse(t, box, spec, treesync.ErrInvalidSpec, "Spec.Only")

	box.Remove("src/a")
	box.Remove("src/b")
	spec.Only, spec.MaxDelete = []string{"a", "b"}, new(1)
	mustRefuse(t, box, spec, treesync.ErrTooManyDeletions)
	spec.MaxDelete = nil
	require.Zero(t, mustSync(t, spec).Trashed)
	mustUndo(t, box)
	box.Require("dst", tree{"a": "a", "b": "b", "c": "c"})

	box.Remove("src/c")
	mustRefuse(t, box, spec, treesync.ErrNothingSelected)
}

func TestOnlyCostsWhatItsListDoes(t *testing.T) {
	treetest.NeedNames(t, "a", "A") // Where those are one name, a deletion needs a listing.
	operations := func(files int) (count int) {
		all := tree{}
		for n := range files {
			all[fmt.Sprintf("src/d%d/f%d", n%3, n)] = "x"
		}
		box := mirrored(t, all)
		box.Write(tree{"src/d0/f0": "edited"})
		box.Remove("src/d1/f1")
		box.Intercept(func(op, path string) error {
			require.False(t, op == "list" && path != "cache", "%s was listed", path)
			count++
			return nil
		})
		spec := trashing(box)
		spec.Only, spec.Jobs = []string{"d0/f0", "d1/f1"}, 1
		require.Equal(t, []string{"update d0/f0", "delete d1/f1"}, mustSync(t, spec).changes)
		return count
	}
	require.Equal(t, operations(9), operations(300))
}
