package treesync_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// Two sources change at random. Syncing only the paths that differ must give what a full sync does.
func TestOnlyTheChangedPathsOfReshapedSources(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		box := treetest.New(t, treetest.Memory)
		spec := box.Spec()
		spec.From, spec.Duplicates, spec.Force, spec.AllowEmpty = nil, treesync.DuplicatesFirst, true, true
		spec.Include = [][]string{nil, {"**/*.txt"}}[random.IntN(2)]
		for _, name := range []string{"one", "two"} {
			from := treesync.Source{Path: name, Into: oneOf("", "a", "a/b"), Strip: random.IntN(3) / 2, Flatten: random.IntN(6) == 0}
			from.Rename = []treesync.Rename{{Match: `y\.log`, To: oneOf("y.log", "x.txt", "b/z.txt")}}[:random.IntN(2)]
			spec.From = append(spec.From, from)
		}
		refill := func() {
			box.Write(tree{"one/": "", "two/": ""})
			box.Remove(oneOf("one", "two"))
			box.Write(tree{"one/": "", "two/": ""})
			for range 5 {
				box.Write(tree{oneOf("one/", "two/") + oneOf("", "a/", "b/") + oneOf("", "a/", "b/") + oneOf("x.txt", "y.log"): oneOf("1", "22")})
			}
		}
		syncInto := func(into string, only []string) tree {
			spec.Into, spec.Only = into, only
			_, err := treesync.Sync(t.Context(), spec)
			require.NoError(t, err, "seed %d", seed)
			return box.Read(into)
		}

		refill()
		before := syncInto("dst", nil)
		refill()
		want := syncInto("full", nil)
		changed := []string{}
		for _, pair := range [][2]tree{{before, want}, {want, before}} {
			for path, content := range pair[0] {
				if other, isInBoth := pair[1][path]; !isInBoth || other != content {
					changed = append(changed, path)
				}
			}
		}
		require.Equal(t, want, syncInto("dst", changed), "seed %d, only %q", seed, changed)
	}
}
