package watch_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// These tests make changes of which no event tells.

func TestASweepFindsEveryKindOfChange(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"an edit":         func(r *rig) { r.Write(tree{"src/d/f": "longer"}) },
		"a new file":      func(r *rig) { r.Write(tree{"src/d/new": ""}) },
		"a new directory": func(r *rig) { r.Write(tree{"src/new/sub/f": ""}) },
		"a deletion":      func(r *rig) { r.Remove("src/d/f") },
		"a rename":        func(r *rig) { r.Rename("src/d", "src/e") },
		"a swap": func(r *rig) {
			r.Rename("src/d", "old")
			r.Rename("other", "src/d")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tree{"src/d/f": "1", "src/keep": "", "other/f": "other"})
			r.sweeps = true
			r.start()
			r.losing.Store(true)
			change(r)
			r.settle(r.Read("src"))
		})
	}
}

func TestASweepFindsAnEditOfAFileSource(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.sweeps, r.spec.From[0].Path = true, "src/f"
	r.start()
	r.losing.Store(true)
	r.Write(tree{"src/f": "longer"})
	r.await(tree{"f": "longer"})
}

func TestASweepFindsAnEditOfIgnoreRules(t *testing.T) {
	r := newRig(t, tree{"src/.gitignore": ".gitignore\nd/\n", "src/d/f": "1", "src/keep": ""})
	r.sweeps, r.spec.Gitignore = true, true
	r.start()
	r.losing.Store(true)
	r.Write(tree{"src/.gitignore": ".gitignore\n"})
	r.settle(tree{"d/f": "1", "keep": ""})
	require.Contains(t, r.watches(), "src/d")
}

func TestASweepActsOnlyForWhatIsSelectedInTheSources(t *testing.T) {
	r := newRig(t, tree{"src/d/f": "1", "saved": "2"})
	r.sweeps, r.spec.Exclude = true, []string{"**/*.log"}
	log := r.logTo("src/out")
	r.start()
	r.Rename("saved", "src/d/f") // What an event has told of is not found a second time.
	r.awaitFile("dst/d/f", "2")
	r.requireNoPass(func() {
		r.Write(tree{"dst/built": "", "dst/d/f": "edited", "src/d/a.log": ""})
		_, err := log.WriteString("more\n")
		require.NoError(t, err)
	})
}

func TestWhatACommandWritesInTheDestinationStartsNoLoop(t *testing.T) {
	r := newRig(t, tree{"src/a": "1"})
	r.sweeps = true
	r.setCommand("copy-unless absent dst/a dst/built")
	r.start()
	r.awaitFile("dst/built", "1")
	r.awaitRest()
	require.Equal(t, 1, r.fullPasses())
}

func TestADestinationThatIsLostIsMadeAgain(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"removed":         func(r *rig) { r.Remove("modules/dst") },
		"with its parent": func(r *rig) { r.Remove("modules") },
		"renamed":         func(r *rig) { r.Rename("modules/dst", "old") },
		"swapped": func(r *rig) {
			r.Rename("modules/dst", "old")
			r.Rename("other", "modules/dst")
		},
		"made anew, perhaps with the same inode number": func(r *rig) {
			if underWine() {
				r.t.Skip("Wine shows Linux's inode numbers, which recur")
			}
			r.Remove("modules/dst")
			r.Write(tree{"modules/dst/f": "installed"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tree{"src/f": "1", "other/f": "installed"})
			r.spec.Into = "modules/dst"
			r.start()
			r.Write(tree{"src/g": "2"})
			r.settle(tree{"f": "1", "g": "2"})
			lose(r)
			r.settle(tree{"f": "1", "g": "2"})
			require.Empty(t, r.errs.all())
		})
	}
}

func TestADestinationRemovedAsThePassEndsIsMadeAgain(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	report := r.options.OnSync
	r.options.OnSync = func(result treesync.Result, err error) {
		if r.fullPasses() == 0 {
			err = os.RemoveAll(r.Path("dst"))
		}
		report(result, err)
	}
	r.start()
	r.await(tree{"f": "1"})
	require.Empty(t, r.errs.all())
}

func TestAnEditThroughAnotherHardLink(t *testing.T) {
	treetest.NeedModes(t) // Windows updates a name's size and times only when it is opened.
	r := newRig(t, tree{"src/f": "1"})
	require.NoError(t, os.Link(r.Path("src/f"), r.Path("outside")))
	r.sweeps = true
	r.start()
	require.NoError(t, r.appendTo("outside"))
	r.await(tree{"f": "1more\n"})
}
