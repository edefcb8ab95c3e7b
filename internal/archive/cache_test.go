package archive_test

import (
	"archive/tar"
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// withKnownIndex has synced a tarball that is too large to be decompressed without a temporary directory.
func withKnownIndex(t *testing.T) (*sandbox, treesync.Spec) {
	packed := tarOf(t,
		tarDir("d/", 0o750), tarFile("d/large", strings.Repeat("x", 5<<20)), tarFile("d/e/small", "small"),
		tarLink(tar.TypeLink, "twin", "d/e/small"))
	box, spec := holding(t, treetest.Native, compress(t, "gzip", packed))
	if at, err := fsys.Locate(disk.New(), box.Root); err != nil || !at.Volume.IDs.Unique() {
		t.Skip("no index is kept for an archive on this volume")
	}
	spec.CacheDir = "cache"
	box.Age("")
	mustSync(t, spec)
	return box, spec
}

func TestAnUnchangedTarballIsNotDecompressed(t *testing.T) {
	box, spec := withKnownIndex(t)
	spoolIn(t, box.Path("missing"))
	before := box.Fingerprint("")
	require.False(t, mustSync(t, spec).Changed())
	require.Equal(t, before, box.Fingerprint(""))

	box.Remove("dst/twin")
	require.ErrorContains(t, mustChangeNothing(t, box, spec), "temporary copy")
}

func TestAKnownIndexIsForOneStrip(t *testing.T) {
	box, spec := holding(t, treetest.Native, compress(t, "gzip", tarOf(t, tarFile("./d/a", "a"), tarFile("d/e/b", "b"))))
	spec.CacheDir = "cache"
	box.Age("")
	for strip, want := range []tree{{"d/a": "a", "d/e/b": "b"}, {"d/a": "a", "e/b": "b"}, {"a": "a", "b": "b"}} {
		spec.From[0].Strip = strip
		mustSync(t, spec)
		require.False(t, mustSync(t, spec).Changed())
		box.Require("dst", want)
	}
}

func TestAKnownIndexLeadsToTheRightContent(t *testing.T) {
	box, spec := withKnownIndex(t)
	want := describe(box, "dst")
	box.Remove("dst/d")
	box.Write(tree{"dst/twin": "SMALL"})
	mustSync(t, spec)
	require.Equal(t, want, describe(box, "dst"))
}

func TestADamagedIndexCostsOnlyTime(t *testing.T) {
	box, spec := withKnownIndex(t)
	want := describe(box, "dst")
	for name, content := range box.Read("cache") {
		box.Write(tree{"cache/" + name: strings.ReplaceAll(content, "twin", "twig")})
	}
	require.False(t, mustSync(t, spec).Changed())
	require.Equal(t, want, describe(box, "dst"))
}

func TestADryRunKeepsNoIndex(t *testing.T) {
	box, spec := withKnownIndex(t)
	box.Remove("cache")
	spec.DryRun = true
	mustSync(t, spec)
	require.Nil(t, box.Read("cache"))
}

func TestAPreparedPlanOutlivesTheContextThatMadeIt(t *testing.T) {
	box, spec := withKnownIndex(t)
	// The file is then copied again, though the plan need not read it.
	require.NoError(t, os.Link(box.Path("dst/d/large"), box.Path("other")))
	box.Age("")
	mustSync(t, spec)
	spec.Chmod = "go-r"

	ctx, cancel := context.WithCancel(t.Context())
	plan, err := treesync.Prepare(ctx, spec)
	cancel()
	require.NoError(t, err)
	_, err = plan.Apply(t.Context())
	require.NoError(t, err)
}
