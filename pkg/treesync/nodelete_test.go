package treesync_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func inDest(box *sandbox, from ...treesync.Source) treesync.Spec {
	spec := box.Spec()
	spec.From, spec.NoDelete, spec.Force = from, true, true
	return spec
}

func TestASourceMayLieInADestinationThatLosesNothing(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"dst/own/dots/rc": "rc", "dst/own/dots/own/beside": "b", "dst/mine": "mine"})
		spec := inDest(box, treesync.Source{Path: "dst/own/dots"})
		require.Equal(t, []string{"create own/beside", "create rc"}, mustSync(t, spec).changes)
		require.False(t, mustSync(t, spec).Changed())

		spec.NoDelete = false
		mustRefuse(t, box, spec, treesync.ErrOverlap)
		mustRefuse(t, box, inDest(box, treesync.Source{Path: "dst"}), treesync.ErrOverlap)
	})
}

func TestNothingIsWrittenInOrOverASource(t *testing.T) {
	for name, more := range map[string]tree{
		"a file in it":           {"dst/own/dots/own/dots/rc": "another"},
		"a new file deep in it":  {"dst/own/dots/own/dots/d/e/new": ""},
		"a file in its place":    {"dst/own/dots/own/dots": ""},
		"a file in its parent's": {"dst/own/dots/own": ""},
	} {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
				box.Write(tree{"dst/own/dots/rc": "rc", "dst/own/dots/d/e/": ""})
				box.Write(more)
				mustRefuse(t, box, inDest(box, treesync.Source{Path: "dst/own/dots"}), treesync.ErrOverlap, "dots")
			})
		})
	}
}

func TestAFileIsCopiedBesideItselfButNotOverItself(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"dst/a": "one\n", "other/a": "other", "dir/a/": ""})
		beside := treesync.Source{Path: "dst/a", Rename: []treesync.Rename{{Match: "$", To: ".bak"}}}
		for range 2 {
			mustSync(t, inDest(box, beside))
			box.Require("dst", tree{"a": "one\n", "a.bak": "one\n"})
			box.Write(tree{"dst/a.bak": "outdated"})
		}
		mustRefuse(t, box, inDest(box, treesync.Source{Path: "dst/a", EOL: "crlf"}), treesync.ErrOverlap)
		for _, rival := range []string{"other", "dir"} {
			mustRefuse(t, box, inDest(box, beside, treesync.Source{Path: rival}), treesync.ErrOverlap)
		}
	})
}

func TestALinkMayStayWithinASourceInTheDestination(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"dst/dots/rc": "rc", "dst/dots/alias": link + "rc", "dst/mine": "mine"})
	spec := inDest(box, treesync.Source{Path: "dst/dots"})
	spec.Symlinks = treesync.SymlinksFollow
	mustSync(t, spec)
	require.Equal(t, "rc", box.Read("dst")["alias"])
	box.Write(tree{"dst/dots/out": link + "../mine"})
	mustRefuse(t, box, spec, treesync.ErrOverlap, "leads into the destination")
}

func TestForceChangesAnEntrysKindAndDeletesNothingElse(t *testing.T) {
	for name, files := range map[string][]string{"whole": nil, "listed": {"x/f", "y"}} {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
				box.Write(tree{"src/x/f": "f", "src/y": "y", "dst/x": "file", "dst/y/d/old": "old", "dst/stale/s": "s"})
				spec := box.Spec()
				spec.From[0].Files, spec.NoDelete = files, true
				mustRefuse(t, box, spec, treesync.ErrInTheWay, "type-change")

				spec.Force, spec.Preserve.Include = true, []string{"**/old"}
				mustRefuse(t, box, spec, treesync.ErrInTheWay, "preserved")

				spec.Preserve.Include = nil
				mustSync(t, spec)
				box.Require("dst", tree{"x/f": "f", "y": "y", "stale/s": "s"})
			})
		})
	}
}

func TestForceDoesNotReplaceTheHomeDirectory(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/users": "file", "dst/users/me/notes": "notes"})
	t.Setenv("HOME", box.Path("dst/users/me"))
	t.Setenv("USERPROFILE", box.Path("dst/users/me"))
	mustRefuse(t, box, inDest(box, treesync.Source{Path: "src"}), treesync.ErrInTheWay)
}
