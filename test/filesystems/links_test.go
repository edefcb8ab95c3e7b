package filesystems_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
	"github.com/treesync/treesync/test/treetest"
)

func eachWithLinks(t *testing.T, test func(*testing.T, *sandbox)) {
	treetest.NeedLinks(t)
	filesystems.Each(t, filesystems.OnDisk, test)
}

var outside = tree{"outside/dir/precious": "mine", "outside/file": "mine"}

func TestStaleLinksGoAndTheirTargetsStay(t *testing.T) {
	eachWithLinks(t, func(t *testing.T, box *sandbox) {
		box.Write(outside)
		box.Write(tree{
			"src/a": "a", "dst/a": "a", "dst/stale/to-dir": link + "../../outside/dir",
			"dst/to-dir": link + "../outside/dir", "dst/to-file": link + "../outside/file", "dst/to-nothing": link + "nowhere",
		})
		before := box.Fingerprint("outside")
		require.Equal(t, 5, mustSync(t, box.Spec()).Deleted)
		box.Require("dst", tree{"a": "a"})
		require.Equal(t, before, box.Fingerprint("outside"))
	})
}

func TestNothingIsWrittenThroughALink(t *testing.T) {
	// The link's target has the source's bytes, so only its mode and time would be set.
	wanted := tree{"dir/new": "new", "file": "mine", "nothing": "new", "no-dir/new": "new"}
	for name, files := range map[string][]string{"whole": nil, "listed": {"dir/new", "file", "nothing", "no-dir/new"}} {
		t.Run(name, func(t *testing.T) {
			eachWithLinks(t, func(t *testing.T, box *sandbox) {
				box.Write(outside)
				for path, content := range wanted {
					box.Write(tree{"src/" + path: content})
				}
				box.Write(tree{
					"dst/dir": link + "../outside/dir", "dst/file": link + "../outside/file",
					"dst/nothing": link + "../outside/new", "dst/no-dir": link + "../outside/new-dir",
				})
				before := box.Fingerprint("outside")
				spec := box.Spec()
				spec.From[0].Files, spec.FileMode = files, 0o600
				mustSync(t, spec)
				box.Require("dst", wanted)
				require.Equal(t, before, box.Fingerprint("outside"))
			})
		})
	}
}

func TestAListOfFilesIsNotWrittenThroughALink(t *testing.T) {
	eachWithLinks(t, func(t *testing.T, box *sandbox) {
		box.Write(outside)
		box.Write(tree{"src/dir/new": "new", "dst/dir": link + "../outside/dir"})
		spec := box.Spec()
		spec.From[0].Files, spec.NoDelete = []string{"dir/new"}, true
		mustRefuse(t, box, spec, treesync.ErrInTheWay, "dir")
	})
}

func TestALinkThatAppearsAfterThePlanIsNotFollowed(t *testing.T) {
	eachWithLinks(t, func(t *testing.T, box *sandbox) {
		box.Write(outside)
		box.Write(tree{"src/dir/new": "new", "dst/dir/precious": "stale"})
		plan, err := treesync.Prepare(t.Context(), box.Spec())
		require.NoError(t, err)
		box.Remove("dst/dir")
		box.Write(tree{"dst/dir": link + "../outside/dir"})
		before := box.Fingerprint("outside")
		_, err = plan.Apply(t.Context())
		require.ErrorAs(t, err, new(*treesync.FailureError))
		require.Equal(t, before, box.Fingerprint("outside"))
	})
}

func TestALinkThatCannotBeCopiedFailsWithAWayOut(t *testing.T) {
	eachWithLinks(t, func(t *testing.T, box *sandbox) {
		box.Write(outside)
		box.Write(tree{"src/dir": link + "../outside/dir", "src/file": link + "../outside/file", "src/a": "a", "dst/stale": ""})
		spec := box.Spec()
		mustFail(t, spec, "follow")
		box.Require("dst", tree{"a": "a", "stale": ""})

		spec.Symlinks = treesync.SymlinksFollow
		mustSync(t, spec)
		box.Require("dst", tree{"a": "a", "dir/precious": "mine", "file": "mine"})

		spec.Symlinks = treesync.SymlinksSkip
		mustSync(t, spec)
		box.Require("dst", tree{"a": "a"})
	})
}

func TestASourceMayBeNamedThroughALink(t *testing.T) {
	eachWithLinks(t, func(t *testing.T, box *sandbox) {
		box.Write(outside)
		box.Write(tree{"src": link + "outside/dir", "one": link + "outside/file"})
		spec := box.Spec()
		spec.From = append(spec.From, treesync.Source{Path: "one"})
		mustSync(t, spec)
		box.Require("dst", tree{"precious": "mine", "one": "mine"})
	})
}

func TestALoopOfDirectoriesIsRefusedAtOnce(t *testing.T) {
	treetest.NeedLinks(t)
	box := treetest.New(t, treetest.Native)
	box.Engine = filesystems.Embedding(box.Files)
	// Followed to the system's limit of 40, these two would give 2^40 directories.
	box.Write(tree{"src/d/one": link + "..", "src/d/two": link + ".."})
	spec := box.Spec()
	spec.Symlinks = treesync.SymlinksFollow
	mustRefuse(t, box, spec, treesync.ErrBadSource, "in a loop")
}

func TestALinkToAFileOfTheDestinationIsRefused(t *testing.T) {
	eachWithLinks(t, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/link": link + "../dst/data/file", "dst/data/file": "the only copy"})
		if strings.HasSuffix(t.Name(), "sftp") {
			t.Skip("it shows neither a link's text nor a file's ID")
		}
		spec := box.Spec()
		spec.Symlinks = treesync.SymlinksFollow
		mustRefuse(t, box, spec, treesync.ErrOverlap, "leads into the destination")
	})
}
