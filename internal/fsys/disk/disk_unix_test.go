//go:build unix

package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

// On macOS, the function that exchange calls is fclonefileat.
func TestACloneTakesTheNewFilesPlaceOrLeavesItUsable(t *testing.T) {
	for want, cloneErr := range map[string]error{"cloned": nil, "copied": unix.EXDEV} {
		root := t.TempDir()
		dir, err := Portable().OpenRoot(root)
		require.NoError(t, err)
		file, err := dir.(fsys.WriteDir).Create("f", 0o600)
		require.NoError(t, err)

		err = file.(*nativeFile).exchange(func(_ int, name string) error {
			if cloneErr != nil {
				return cloneErr
			}
			return os.WriteFile(filepath.Join(root, name), []byte("cloned"), 0o755)
		})
		require.Equal(t, cloneErr, err)
		if err != nil {
			_, err = file.Write([]byte("copied"))
			require.NoError(t, err)
		}
		date := time.Unix(1_700_000_000, 123_456_789)
		require.NoError(t, file.Finish(fsys.Meta{KeepPerm: true, Modified: date, Flush: true}))

		entries, err := dir.List()
		require.NoError(t, err)
		require.Equal(t, []fsys.Entry{{Name: "f", Type: fsys.File}}, entries)
		info, err := dir.Stat("f")
		require.NoError(t, err)
		require.Equal(t, fs.FileMode(0o600), info.Perm)
		require.True(t, date.Equal(info.Modified))
		text, err := os.ReadFile(filepath.Join(root, "f"))
		require.NoError(t, err)
		require.Equal(t, want, string(text))
		require.NoError(t, dir.Close())
	}
}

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
