package disk

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
)

func TestLookingAtAFileAllocatesNothing(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(root, "f"), nil, 0o644))
	dir, err := New().OpenRoot(root)
	require.NoError(t, err)
	defer fsys.CloseQuietly(dir)
	require.Zero(t, testing.AllocsPerRun(100, func() { _, err = dir.Stat("f") }))
	require.NoError(t, err)
}
