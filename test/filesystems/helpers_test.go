package filesystems_test

import (
	"io/fs"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

type (
	tree    = treetest.Tree
	sandbox = treetest.Sandbox
)

const link = treetest.LinkTo

func mustSync(t *testing.T, spec treesync.Spec) treesync.Result {
	t.Helper()
	result, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	return result
}

func mustFail(t *testing.T, spec treesync.Spec, mention string) treesync.Result {
	t.Helper()
	result, err := treesync.Sync(t.Context(), spec)
	require.ErrorAs(t, err, new(*treesync.FailureError))
	treetest.RequireMentions(t, err.Error(), mention)
	return result
}

// mustRefuse also checks that no entry of the sandbox changes.
func mustRefuse(t *testing.T, box *sandbox, spec treesync.Spec, reason error, mention string) {
	t.Helper()
	before := box.Read("")
	_, err := treesync.Sync(t.Context(), spec)
	require.ErrorAs(t, err, new(*treesync.RefusalError))
	require.ErrorIs(t, err, reason)
	treetest.RequireMentions(t, err.Error(), mention)
	require.Equal(t, before, box.Read(""))
}

// hooked lets a test see, or fail, some calls of a filesystem. Either hook may be nil.
type hooked struct {
	afero.Fs
	beforeRename func(from, to string) error
	// wrapNew is given each file that is opened for writing.
	wrapNew func(afero.File) afero.File
}

func (h hooked) Rename(from, to string) error {
	if h.beforeRename != nil {
		if err := h.beforeRename(from, to); err != nil {
			return err
		}
	}
	return h.Fs.Rename(from, to)
}

func (h hooked) Create(name string) (afero.File, error) { return h.wrap(h.Fs.Create(name)) }

func (h hooked) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	return h.wrap(h.Fs.OpenFile(name, flag, perm))
}

func (h hooked) wrap(file afero.File, err error) (afero.File, error) {
	if err != nil || h.wrapNew == nil {
		return file, err
	}
	return h.wrapNew(file), nil
}
