//go:build unix

package disk

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
)

// Go 1.26.0 comes here for a listing with entries of unknown type.
func TestAListingByNamesHasEveryType(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(root, "f"), nil, 0o644))
	require.NoError(t, os.Mkdir(filepath.Join(root, "d"), 0o755))
	require.NoError(t, os.Symlink("d", filepath.Join(root, "l")))
	dir, err := Portable().OpenRoot(root)
	require.NoError(t, err)
	defer fsys.CloseQuietly(dir)
	entries, err := dir.(*nativeDir).listByNames()
	require.NoError(t, err)
	require.ElementsMatch(t, []fsys.Entry{{Name: "f", Type: fsys.File}, {Name: "d", Type: fsys.Directory}, {Name: "l", Type: fsys.Symlink}}, entries)
}
