package treesync_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

type (
	tree    = treetest.Tree
	sandbox = treetest.Sandbox
)

const link = treetest.LinkTo

var someDate = time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)

// record is all that a sync reports. A change reads "create a/b".
type record struct {
	treesync.Result
	changes  []string
	warnings []treesync.Warning
	err      error
}

func try(t *testing.T, spec treesync.Spec) (r record) {
	spec.OnChange = func(change treesync.Change) { r.changes = append(r.changes, string(change.Op)+" "+change.Path) }
	spec.OnWarning = func(warning treesync.Warning) { r.warnings = append(r.warnings, warning) }
	r.Result, r.err = treesync.Sync(t.Context(), spec)
	return r
}

func mustSync(t *testing.T, spec treesync.Spec) record {
	t.Helper()
	r := try(t, spec)
	require.NoError(t, r.err)
	return r
}

// mustRefuse also checks that nothing in the sandbox changes.
func mustRefuse(t *testing.T, box *sandbox, spec treesync.Spec, reason error, mentions ...string) {
	t.Helper()
	before := box.Fingerprint("")
	err := try(t, spec).err
	require.ErrorAs(t, err, new(*treesync.RefusalError))
	require.ErrorIs(t, err, reason)
	treetest.RequireMentions(t, err.Error(), mentions...)
	require.Equal(t, before, box.Fingerprint(""))
}

func mustFail(t *testing.T, spec treesync.Spec, mentions ...string) record {
	t.Helper()
	r := try(t, spec)
	require.ErrorAs(t, r.err, new(*treesync.FailureError))
	treetest.RequireMentions(t, r.err.Error(), mentions...)
	return r
}

func requireWarning(t *testing.T, r record, kind treesync.WarningKind, mention string) {
	t.Helper()
	require.Len(t, r.warnings, 1)
	require.Equal(t, kind, r.warnings[0].Kind)
	treetest.RequireMentions(t, r.warnings[0].Message, mention)
}

// afterPlanning runs a mishap between the plan and its first write.
func afterPlanning(box *sandbox, spec *treesync.Spec, mishap func()) {
	// The plan ends with a look at the source's root, by its path. The next
	// directory to be opened is the destination.
	var previous string
	var listed, planned, struck bool
	box.Intercept(func(op, path string) error {
		listed = listed || op == "list"
		planned = planned || listed && op == "stat" && path == "src" && previous != "opendir"
		if previous = op; planned && !struck && op == "opendir" && path == "dst" {
			struck = true
			mishap()
		}
		return nil
	})
	spec.Filesystem, spec.Jobs = box.Engine, 1
}
