package watch_test

import (
	"maps"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

func TestARebuildIsWaitedForInSilence(t *testing.T) {
	for name, c := range map[string]struct {
		files   int
		removed []string
		force   bool
	}{
		"most of it":       {files: 20, removed: []string{"src/assets"}},
		"under force":      {files: 20, removed: []string{"src/assets"}, force: true},
		"all of it":        {files: 20, removed: []string{"src/assets", "src/robots"}},
		"all of a few":     {files: 2, removed: []string{"src/assets", "src/robots"}},
		"the whole folder": {files: 20, removed: []string{"src"}},
	} {
		t.Run(name, func(t *testing.T) {
			site := manyFiles("src/assets", c.files)
			site["src/robots"] = ""
			r := newRig(t, site)
			r.spec.Force = c.force
			r.spec.Preserve.Include = []string{"uploads"}
			r.Write(manyFiles("dst/uploads", 50))
			r.tuning.DeletionQuiet = time.Hour
			r.setCommand("list")
			r.start()
			r.awaitIdleCommand()
			before := r.Read("dst")

			// With the loop held, the next pass sees all that was removed.
			release := r.tuning.Probe.Hold(t.Context())
			for _, path := range c.removed {
				r.Remove(path)
			}
			release()
			r.until("the pass to be put off", func() bool { return r.tuning.Probe.AwaitsQuiet(t.Context()) })
			r.Require("dst", before)

			maps.Copy(site, tree{"src/new": ""})
			r.Write(site)
			r.awaitFile("log", "assets robots uploads\nassets new robots uploads\n")
			require.Empty(t, r.errs.all())
			require.Empty(t, r.warnings.all())
		})
	}
}

func TestALargeDeletionThatStaysIsJudgedAsUsual(t *testing.T) {
	files := manyFiles("src/assets", 20)
	files["src/robots"] = ""
	r := newRig(t, files)
	r.tuning.DeletionQuiet = 10 * tick
	r.start()
	before := r.Read("dst")
	r.Rename("src/assets", "away")
	r.requireHeld(treesync.ErrLikelyMistake, before)
}

func TestAWatchStartsOnANewEmptyFolder(t *testing.T) {
	r := newRig(t, tree{"src/": ""})
	r.start()
	r.Write(tree{"src/a": ""})
	r.await(tree{"a": ""})
	require.Empty(t, r.errs.all())
}

func TestANearMissHoldsBackOnlyItsFile(t *testing.T) {
	r := newRig(t, tree{"src/a": "1", "src/lib/b": ""})
	r.spec.Exclude = []string{"*.env"}
	r.start()
	r.Write(tree{"src/lib/prod.env": "secret"})
	r.awaitRest()
	r.Write(tree{"src/a": "2", "src/lib/prod.env": "another"})
	r.settle(tree{"a": "2", "lib/b": ""})
	require.Empty(t, r.errs.all())
	require.Len(t, r.warnings.all(), 1)
	require.Contains(t, r.warnings.all()[0].Message, "prod.env")
}

func TestAllOrNothingHasNoQuickPasses(t *testing.T) {
	r := newRig(t, tree{"src/a": "1"})
	r.spec.AllOrNothing = true
	r.start()
	r.Write(tree{"src/a": "2"})
	r.settle(tree{"a": "2"})
	require.Len(t, r.results.all(), r.fullPasses())
}

func TestAQuickPassLeavesARenamedFileToTheFullOne(t *testing.T) {
	if onKqueue {
		t.Skip("kqueue may tell of the new name before the old")
	}
	needEventsAfterMoves(t)
	r := newRig(t, tree{"src/old": "1"})
	r.Touch("src/old", time.Now().Add(-time.Hour))
	r.start()
	r.Rename("src/old", "src/new")
	r.settle(tree{"new": "1"})
	require.Len(t, r.results.all(), r.fullPasses())
}

func TestHalfARebuildDoesNotHideItsDeletions(t *testing.T) {
	files := manyFiles("src/old", 12)
	files["src/robots"] = ""
	r := newRig(t, files)
	r.putOffRoutinePasses()
	r.sweeps = false
	r.tuning.DeletionQuiet = time.Hour
	r.start()
	require.NoError(t, r.tuning.Probe.PutOffRoutinePasses(t.Context()))
	r.Write(manyFiles("src/new", 30))
	r.settle(r.Read("src"))
	before := r.Read("dst")

	r.Rename("src/old", "away")
	r.until("the pass to be put off", func() bool { return r.tuning.Probe.AwaitsQuiet(t.Context()) })
	r.Require("dst", before)
}

func TestAServerStartsThoughItsSourceWentJustAfterTheFirstPass(t *testing.T) {
	r := newServerRig(t, tree{"src/a": ""})
	r.options.OnReady = func() { assert.NoError(t, os.RemoveAll(r.Path("src"))) }
	r.start()
	r.until("the failure", func() bool { return len(r.errs.all()) > 0 })
	r.Write(tree{"next/a": ""})
	r.Rename("next", "src")
	r.awaitFile("log", served("a"))
}

func TestAnArchiveInItsSourceCallsForNoSecondPass(t *testing.T) {
	r := newRig(t, tree{"src/a": "1", "saved": "2"})
	r.spec.Into, r.spec.Pack = "src/out.zip", treesync.PackAuto
	r.sweeps = false
	r.start()
	r.awaitRest()
	before := r.passes()
	r.Rename("saved", "src/a")
	r.until("the new archive", func() bool { return len(r.changes.all()) == 2 })
	r.awaitRest()
	require.Equal(t, before+1, r.passes())

	r.Remove("src/out.zip")
	r.until("the archive to be made again", func() bool { return r.exists("src/out.zip") })
	require.Empty(t, r.errs.all())
}
