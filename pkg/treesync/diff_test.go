package treesync_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func diffsOf(t *testing.T, box *sandbox, spec treesync.Spec) map[string]treesync.Change {
	before := box.Fingerprint("")
	changes := map[string]treesync.Change{}
	spec.Diff = true
	spec.OnChange = func(change treesync.Change) { changes[change.Path] = change }
	result, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	require.True(t, result.DryRun)
	require.Equal(t, before, box.Fingerprint(""))
	return changes
}

func TestDiffShowsWhatTheCopyWouldHold(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{
			"src/d/text": "same\nv@V@\n", "dst/d/text": "same\nv1\n",
			"src/unended": "a", "dst/unended": "a\n",
			"src/binary": "\x00new", "dst/binary": "\x00old",
			"src/large": strings.Repeat("x", 5<<20), "dst/large": "",
			"src/new": "new\n", "dst/stale": "stale\n",
		})
		spec := box.Spec()
		spec.Tokens = map[string]string{"V": "2"}
		changes := diffsOf(t, box, spec)
		require.Equal(t, "--- a/d/text\n+++ b/d/text\n@@ -1,2 +1,2 @@\n same\n-v1\n+v2\n", changes["d/text"].Diff)
		require.Contains(t, changes["unended"].Diff, "+a\n\\ No newline at end of file\n")
		require.Equal(t, "no diff: it is binary\n", changes["binary"].Diff)
		require.Contains(t, changes["large"].Diff, "larger than the limit of 4 MiB")
		require.Empty(t, changes["new"].Diff+changes["stale"].Diff)
	})
}

func TestDiffShowsModes(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/d/mode": "x", "dst/d/mode": "x", "src/both": "new", "dst/both": "old", "src/bytes": "new", "dst/bytes": "old"})
	box.Chmod("src/d", 0o700)
	box.Chmod("src/d/mode", 0o755)
	box.Chmod("src/both", 0o600)
	modes := map[string][2]fs.FileMode{}
	for path, change := range diffsOf(t, box, box.Spec()) {
		modes[path] = [2]fs.FileMode{change.OldMode, change.NewMode}
	}
	require.Equal(t, map[string][2]fs.FileMode{"d": {0o755, 0o700}, "d/mode": {0o644, 0o755}, "both": {0o644, 0o600}, "bytes": {}}, modes)
}

func TestDiffShowsLinksAndFollowsNone(t *testing.T) {
	treetest.NeedLinks(t)
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"secret": "secret", "src/l": link + "new", "dst/l": link + "old", "src/f": "f", "dst/f": link + "../secret"})
	changes := diffsOf(t, box, box.Spec())
	require.Contains(t, changes["l"].Diff, "\n-old\n+new\n")
	require.Equal(t, "no diff: the destination has another type of entry there\n", changes["f"].Diff)
}
