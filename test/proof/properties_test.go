package proof

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func drawPath(t *rapid.T, label string, parts ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3).Draw(t, label), "/")
}

func drawTree(t *rapid.T, label string, links bool) treetest.Tree {
	contents := []string{"one", "two", "three", "", "/"}
	if links {
		contents = append(contents, link+"a", link+"../outside")
	}
	tree := treetest.Tree{}
	for range rapid.IntRange(0, 8).Draw(t, label) {
		entry := drawPath(t, "path", "a", "b", "ab", "a.txt", "b.log", "a", "b", ".git")
		content := rapid.SampledFrom(contents).Draw(t, "content")
		if content == "/" {
			entry, content = entry+"/", ""
		}
		grown := maps.Clone(tree)
		if grown[entry] = content; !hasClash(grown.WithParents()) {
			tree = grown.WithParents()
		}
	}
	return tree
}

func drawPatterns(t *rapid.T, label string) (patterns []string) {
	for range rapid.SampledFrom([]int{0, 0, 1, 2}).Draw(t, label) {
		patterns = append(patterns, drawPath(t, "pattern", "**", "a", "*", "b", "a*", "*.txt", "?", "[ab]", "{a,ab}", "*.{log,txt}"))
	}
	return patterns
}

func drawSpec(t *rapid.T) treesync.Spec {
	rarely := func(label string) bool { return rapid.IntRange(0, 4).Draw(t, label) == 4 }
	spec := treesync.Spec{
		Into: "dst", Include: drawPatterns(t, "include"), Exclude: drawPatterns(t, "exclude"),
		Preserve:   treesync.Filter{Include: drawPatterns(t, "preserve"), Exclude: drawPatterns(t, "preserve exclude")},
		Duplicates: rapid.SampledFrom([]treesync.Duplicates{"first", "last", ""}).Draw(t, "duplicates"),
		Symlinks:   rapid.SampledFrom([]treesync.Symlinks{"", "skip"}).Draw(t, "symlinks"),
		AllowEmpty: !rarely("guard"), NoDelete: rarely("no delete"), NoEmptyDirs: rarely("no empty dirs"),
		DeleteFirst: rarely("delete first"), NoTimes: rarely("no times"), Force: !rarely("likely mistakes"),
	}
	if rarely("limit") {
		spec.MaxDelete = new(rapid.IntRange(0, 6).Draw(t, "max delete"))
	}
	for i := range rapid.IntRange(1, 2).Draw(t, "sources") {
		from := treesync.Source{Path: fmt.Sprint("src", i), Flatten: rarely("flatten")}
		from.Into = rapid.SampledFrom([]string{"", "", "a", "b/a"}).Draw(t, "into")
		from.Strip = rapid.SampledFrom([]int{0, 0, 0, 1, 2}).Draw(t, "strip")
		if rarely("rename") {
			from.Rename = []treesync.Rename{{Match: "^a$", To: rapid.SampledFrom([]string{"b", "b/a", "ab/a.txt"}).Draw(t, "to")}}
		}
		spec.From = append(spec.From, from)
	}
	return spec
}

func under(dir string, tree treetest.Tree) treetest.Tree {
	moved := treetest.Tree{dir + "/": ""}
	for entry, content := range tree {
		moved[dir+"/"+entry] = content
	}
	return moved
}

// outcome is all that a sync reports.
type outcome struct {
	result  treesync.Result
	changes []treesync.Change
	err     error
}

func syncAndRecord(t *rapid.T, spec treesync.Spec) (o outcome) {
	spec.OnChange = func(change treesync.Change) { o.changes = append(o.changes, change) }
	o.result, o.err = treesync.Sync(t.Context(), spec)
	o.result.DryRun = false
	return o
}

func TestProperties(t *testing.T) {
	hasLinks := treetest.HasLinks(t)
	var accepted, refused int
	rapid.Check(t, func(t *rapid.T) {
		spec, links := drawSpec(t), rapid.Bool().Draw(t, "links") && hasLinks
		dest := drawTree(t, "destination", links)
		whole := under("dst", dest)
		whole["outside/precious"] = "precious"
		var sources []treetest.Tree
		for _, from := range spec.From {
			sources = append(sources, drawTree(t, from.Path, links))
			maps.Copy(whole, under(from.Path, sources[len(sources)-1]))
		}
		want, ok := model(spec, sources, dest)
		if ok {
			accepted++
		} else {
			refused++
		}

		backends := treetest.Backends
		if links {
			backends = treetest.OnDisk
		}
		var outcomes []outcome
		for _, backend := range backends {
			box := treetest.New(t, backend)
			box.Write(whole)
			for entry, content := range dest {
				if !isDir(entry) && !strings.HasPrefix(content, link) {
					box.Touch("dst/"+entry, time.Unix(1_500_000_000, 0))
				}
			}
			spec.Dir, spec.Filesystem, spec.Jobs = box.Root, box.Engine, rapid.SampledFrom([]int{1, 2, 9}).Draw(t, "jobs")
			done := requireMatchesModel(t, box, spec, want, ok)
			if done.err != nil {
				done.err = fmt.Errorf("%s", strings.ReplaceAll(done.err.Error(), box.Root, ""))
			}
			outcomes = append(outcomes, done)
			require.Equal(t, outcomes[0], done, "every backend and number of jobs reports the same")
		}
	})
	require.Greater(t, accepted, refused, "most cases get past the guards")
	require.Positive(t, refused)
}

func requireMatchesModel(t *rapid.T, box *treetest.Sandbox, spec treesync.Spec, want treetest.Tree, accepted bool) outcome {
	before := box.Fingerprint("")
	dry := spec
	dry.DryRun = true
	planned := syncAndRecord(t, dry)
	require.Equal(t, before, box.Fingerprint(""), "a dry run writes nothing")

	done := syncAndRecord(t, spec)
	after := box.Fingerprint("")
	isMistake := !spec.Force && errors.Is(done.err, treesync.ErrLikelyMistake)
	if isMistake {
		dry.Force = true
		forced := syncAndRecord(t, dry)
		require.Equal(t, forced.changes, planned.changes, "a dry run of a likely mistake lists what Force would do")
		require.Equal(t, outcome{err: planned.err}, done, "and ends in the refusal that the run gets")
	} else {
		require.Equal(t, planned, done, "a dry run reports exactly what the run does")
	}
	if isMistake || !accepted { // The model knows no likely mistakes.
		require.ErrorAs(t, done.err, new(*treesync.RefusalError))
		require.Equal(t, before, after, "a refusal changes nothing")
		return done
	}
	require.NoError(t, done.err)
	box.Require("dst", want)
	require.Equal(t, outside(before, "dst/"), outside(after, "dst/"), "nothing outside the destination changes")
	require.True(t, slices.IsSortedFunc(done.changes, func(a, b treesync.Change) int { return inPathOrder(a.Path, b.Path) }),
		"changes come in path order: %v", done.changes)

	again := syncAndRecord(t, spec)
	require.NoError(t, again.err)
	require.Empty(t, again.changes, "a second run changes nothing")
	require.Equal(t, after, box.Fingerprint(""), "a second run writes nothing")
	return done
}
