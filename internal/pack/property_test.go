package pack_test

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// check runs a property with a fixed seed, unless the command line gives another.
func check(t *testing.T, property func(*rapid.T)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
		require.NoError(t, flag.Set("rapid.checks", fmt.Sprint(treetest.Effort(4, 40, 1000))))
	}
	rapid.Check(t, property)
}

var (
	// The names sort differently as paths and as stored names.
	paths = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.txt", "a-b", "b.log", "c"}), 1, 3),
		func(names []string) string { return strings.Join(names, "/") })
	contents = rapid.SampledFrom([]string{"", "1", "2", "v=@V@\n", prose(1, 3000), prose(2, 3000), noise(1, 3000)})
)

// edit makes one random change in src.
func edit(t *rapid.T, box *sandbox, hasLinks bool) {
	existing := slices.Sorted(maps.Keys(box.Read("src")))
	action := rapid.SampledFrom([]string{"write", "write", "write", "dir", "link", "remove", "chmod"}).Draw(t, "action")
	if (action == "remove" || action == "chmod") && len(existing) > 0 {
		name := "src/" + rapid.SampledFrom(existing).Draw(t, "existing")
		if action == "remove" {
			box.Remove(name)
		} else if !strings.HasPrefix(box.Read("")[name], link) {
			box.Chmod(name, rapid.SampledFrom([]fs.FileMode{0o700, 0o750, 0o755}).Draw(t, "mode"))
		}
		return
	}
	path := paths.Draw(t, "path")
	for _, other := range existing {
		if strings.TrimSuffix(other, "/") == path || strings.HasPrefix(path, other+"/") {
			box.Remove("src/" + other)
		}
	}
	switch {
	case action == "dir":
		box.Write(tree{"src/" + path + "/": ""})
	case action == "link" && hasLinks:
		box.Write(tree{"src/" + path: link + "nowhere/" + paths.Draw(t, "target")})
	default:
		box.Write(tree{"src/" + path: contents.Draw(t, "content")})
	}
}

// choose sets random options.
func choose(t *rapid.T, spec *treesync.Spec) {
	spec.Force, spec.AllowEmpty, spec.Duplicates = true, true, treesync.DuplicatesFirst
	spec.Exclude = rapid.SampledFrom([][]string{nil, {"**/*.log"}, {"a/a"}}).Draw(t, "exclude")
	spec.Tokens = rapid.SampledFrom([]map[string]string{nil, {"V": "1"}, {"V": "2"}}).Draw(t, "tokens")
	spec.Rename = rapid.SampledFrom([][]treesync.Rename{nil, {{Match: `^c$`, To: "moved/z"}}}).Draw(t, "rename")
	spec.NoEmptyDirs = rapid.Bool().Draw(t, "no empty dirs")
	spec.Chmod = rapid.SampledFrom([]string{"", "go-rx"}).Draw(t, "chmod")
	spec.Jobs = rapid.IntRange(0, 4).Draw(t, "jobs")
}

func TestPackingAndUnpackingGivesWhatASyncGives(t *testing.T) {
	hasLinks := treetest.HasLinks(t)
	check(t, func(t *rapid.T) {
		box := holding(t, treetest.Native, tree{})
		for range rapid.IntRange(0, 12).Draw(t, "edits") {
			edit(t, box, hasLinks)
		}
		direct := box.Spec()
		choose(t, &direct)
		mustSync(t, direct)

		packed := direct
		packed.Into, packed.Pack = rapid.SampledFrom(archives).Draw(t, "archive"), treesync.PackAuto
		mustSync(t, packed)
		require.Equal(t, box.Read("dst"), contentsOf(t, box, packed.Into))

		unpacked := box.Spec()
		unpacked.From[0], unpacked.Into, unpacked.AllowEmpty = treesync.Source{Path: packed.Into, Unpack: true}, "unpacked", true
		mustSync(t, unpacked)
		require.Equal(t, box.Read("dst"), box.Read("unpacked"))
		for name := range box.Read("dst") {
			name = strings.TrimSuffix(name, "/")
			require.Equal(t, box.Info("dst/"+name).Perm, box.Info("unpacked/"+name).Perm, name)
		}
	})
}

func TestAnyHistoryEndsInTheBytesOfAFreshPack(t *testing.T) {
	hasLinks := treetest.HasLinks(t)
	check(t, func(t *rapid.T) {
		box := holding(t, treetest.Native, tree{})
		spec := packing(box, rapid.SampledFrom(append([]string{"a.zip", "a.zip"}, archives...)).Draw(t, "archive"))
		choose(t, &spec)
		var before []byte
		for range rapid.IntRange(2, 6).Draw(t, "runs") {
			for range rapid.IntRange(0, 4).Draw(t, "edits") {
				edit(t, box, hasLinks)
			}
			switch rapid.IntRange(0, 5).Draw(t, "besides") {
			case 0:
				choose(t, &spec)
			case 1:
				spec.Prefix = rapid.SampledFrom([]string{"", "a"}).Draw(t, "prefix")
			case 2:
				spec.SourceModTimes = !spec.SourceModTimes
			}
			spec.CacheDir = rapid.SampledFrom([]string{"cache", "cache", "cache", ""}).Draw(t, "cache")
			if rapid.IntRange(0, 3).Draw(t, "waits") > 0 {
				box.Age("src")
			}
			result, changes := mustSync(t, spec)
			requireFresh(t, box, spec)
			after := bytesOf(t, box, spec.Into)
			if before != nil {
				require.Equal(t, !slices.Equal(before, after), len(changes) > 0, "the changes %v", changes)
				require.True(t, result.Changed() || len(changes) == 0)
			}
			before = after
		}
	})
}
