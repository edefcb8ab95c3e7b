package watch_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestASaveIsMirroredByAQuickPassThenAFullOne(t *testing.T) {
	r := newRig(t, tree{"src/a": "1"})
	r.sweeps = false // One could find the save before its event does.
	r.start()
	r.Write(tree{"new": "2"})
	r.Rename("new", "src/a")
	r.until("the full pass", func() bool { return r.fullPasses() == 2 })

	results := r.results.all()
	require.Len(t, results, 3)
	require.True(t, results[1].Partial)
	require.Equal(t, 1, results[1].Updated)
	require.False(t, results[2].Changed())
	require.Equal(t, []treesync.Change{
		{Op: treesync.OpCreate, Path: "a", Type: treesync.TypeFile},
		{Op: treesync.OpUpdate, Path: "a", Type: treesync.TypeFile},
	}, r.changes.all())
}

func TestNestedDirectoriesWithAFileAtOnce(t *testing.T) {
	r := newRig(t, tree{"src/": ""})
	r.spec.AllowEmpty = true
	r.start()
	r.Write(tree{"src/a/b/c/f": "1"})
	r.settle(tree{"a/b/c/f": "1"})
	r.Write(tree{"src/a/b/c/f": "2"})
	r.await(tree{"a/b/c/f": "2"})
}

func TestADirectoryRenamedThenWrittenTo(t *testing.T) {
	needEventsAfterMoves(t)
	r := newRig(t, tree{"src/old/sub/f": "1"})
	r.start()
	r.Rename("src/old", "src/new")
	r.Write(tree{"src/new/sub/f": "2", "src/old/sub/f": "other"})
	r.settle(tree{"new/sub/f": "2", "old/sub/f": "other"})
	r.Write(tree{"src/new/sub/f": "3"})
	r.settle(tree{"new/sub/f": "3", "old/sub/f": "other"})
	r.Write(tree{"src/old/sub/f": "4"})
	r.await(tree{"new/sub/f": "3", "old/sub/f": "4"})
}

// Windows refuses that while anything below is open, as a watch on each directory would be.
func TestAnIdleWatchLetsFoldersBeRenamed(t *testing.T) {
	r := newRig(t, tree{"src/a/b/c/f": "1", "src/a/b/file": "1"})
	r.spec.From = []treesync.Source{{Path: "src/a/b/file", Optional: true}, {Path: "src"}}
	r.start()
	r.awaitRest()
	require.NoError(t, os.Rename(r.Path("src/a"), r.Path("src/z")))
	r.await(tree{"z/b/c/f": "1", "z/b/file": "1"})
}

func TestATreeMovedInAndOut(t *testing.T) {
	needEventsAfterMoves(t)
	r := newRig(t, tree{"src/keep": "", "outside/sub/f": "1"})
	r.start()
	r.Rename("outside", "src/in")
	r.settle(tree{"keep": "", "in/sub/f": "1"})
	r.Write(tree{"src/in/sub/f": "2"})
	r.settle(tree{"keep": "", "in/sub/f": "2"})
	r.Rename("src/in", "outside")
	r.settle(tree{"keep": ""})
	r.requireNoPass(func() { r.Write(tree{"outside/sub/f": "3"}) })
}

func TestADirectorySwappedForALinkAndBack(t *testing.T) {
	r := newRig(t, tree{"src/d/f": "1", "outside/f": "private"})
	r.start()
	r.Remove("src/d")
	r.Write(tree{"src/d": linkTo + "../outside"})
	r.settle(tree{"d": linkTo + "../outside"})
	r.requireNoPass(func() { r.Write(tree{"outside/g": ""}) })
	r.Remove("src/d")
	r.Write(tree{"src/d/f": "2"})
	r.settle(tree{"d/f": "2"})
	r.Write(tree{"src/d/f": "3"})
	r.await(tree{"d/f": "3"})
	r.Require("outside", tree{"f": "private", "g": ""})
}

func TestATreeThatVanishesMidPass(t *testing.T) {
	for _, at := range [][2]string{{"watch", "src/d/sub"}, {"list", "src/d/sub"}, {"list", "dst"}, {"open", "src/d/sub/f"}} {
		t.Run(at[0]+" "+at[1], func(t *testing.T) {
			r := newRig(t, tree{"src/keep": "", "outside/sub/f": "1", "outside/sub/g": "1"})
			r.start()
			arrived, release := r.holdAt(at[0], at[1])
			r.Rename("outside", "src/d")
			arrived()
			r.Remove("src/d")
			release()
			r.settle(tree{"keep": ""})
			r.Write(tree{"src/d/sub/f": "2"})
			r.settle(tree{"keep": "", "d/sub/f": "2"})
			r.Write(tree{"src/d/sub/f": "3"})
			r.await(tree{"keep": "", "d/sub/f": "3"})
			require.Empty(t, r.errs.all())
		})
	}
}

func TestEditorsSaves(t *testing.T) {
	for way, save := range map[string]func(r *rig, text string){
		"truncate and write": func(r *rig, text string) { r.Write(tree{"src/f": text}) },
		"rename over": func(r *rig, text string) {
			r.Write(tree{"src/f.tmp": text})
			r.Rename("src/f.tmp", "src/f")
		},
		"rename away and write": func(r *rig, text string) {
			r.Rename("src/f", "src/f~")
			r.Write(tree{"src/f": text})
			r.Remove("src/f~")
		},
		"remove and write": func(r *rig, text string) {
			r.Remove("src/f")
			r.Write(tree{"src/f": text})
		},
	} {
		for _, from := range []string{"src", "src/f"} {
			t.Run(way+" in "+from, func(t *testing.T) {
				r := newRig(t, tree{"src/f": "0"})
				r.spec.From[0].Path = from
				r.start()
				save(r, "1")
				r.settle(tree{"f": "1"})
				save(r, "2")
				r.await(tree{"f": "2"})
			})
		}
	}
}

func TestMetadataAlone(t *testing.T) {
	r := newRig(t, tree{"src/d/f": ""})
	r.start()
	if treetest.HasModes {
		r.Chmod("src/d/f", 0o755)
		r.awaitMode("dst/d/f", 0o755)
		r.awaitRest()
		r.Chmod("src/d", 0o700)
		r.awaitMode("dst/d", 0o700)
	}
	r.awaitRest()
	then := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	r.Touch("src/d/f", then)
	r.until("the time", func() bool { return r.Info("dst/d/f").Modified.Equal(then) })
}

func TestADirectoryThatCouldNotBeWatchedAtFirst(t *testing.T) {
	for _, dir := range []string{"src", "src/d"} {
		t.Run(dir, func(t *testing.T) {
			r := newRig(t, tree{"src/d/f": "1"})
			_, mend := r.failAt("watch", dir, os.ErrPermission)
			r.start()
			mend()
			r.Write(tree{"src/d/f": "2"})
			r.settle(tree{"d/f": "2"})
			r.Write(tree{"src/d/f": "3"})
			r.await(tree{"d/f": "3"})
		})
	}
}

func TestADirectoryThatOpensAgain(t *testing.T) {
	treetest.NeedModes(t)
	if os.Geteuid() == 0 {
		t.Skip("no directory is closed to root")
	}
	for _, dir := range []string{"src", "src/d"} {
		for _, mode := range []os.FileMode{0, 0o400} {
			t.Run(fmt.Sprintf("%s %o", dir, mode), func(t *testing.T) {
				r := newRig(t, tree{"src/d/sub/f": "1"})
				r.Chmod(dir, mode)
				r.start()
				require.ErrorIs(t, r.errs.all()[0], os.ErrPermission)
				r.Chmod(dir, 0o755)
				r.settle(tree{"d/sub/f": "1"})
				r.Write(tree{"src/d/sub/f": "2"})
				r.await(tree{"d/sub/f": "2"})
			})
		}
	}
}
