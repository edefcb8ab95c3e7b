package disk_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
)

func TestAnUnnamedFileShowsOnlyOnceItIsComplete(t *testing.T) {
	path := t.TempDir()
	dir, err := fsys.OpenToWrite(disk.New(), path)
	require.NoError(t, err)
	defer fsys.CloseQuietly(dir)
	probe, err := dir.(fsys.UnnamedCreator).CreateUnnamed("probe", 0o600)
	if err != nil {
		t.Skip("this volume has no unnamed files: ", err)
	}
	require.NoError(t, probe.Close())

	write := func(content string, outcome error) error {
		before, err := os.ReadDir(path)
		require.NoError(t, err)
		return fsys.WriteFileUnnamed(dir, "a", &fsys.Meta{Perm: 0o640}, func(file fsys.Writer) error {
			_, err := io.WriteString(file, content)
			require.NoError(t, err)
			listed, err := os.ReadDir(path)
			require.NoError(t, err)
			require.Len(t, listed, len(before))
			return outcome
		})
	}
	require.ErrorIs(t, write("torn", io.ErrShortWrite), io.ErrShortWrite)
	require.NoFileExists(t, filepath.Join(path, "a"))
	require.NoError(t, write("whole", nil))
	require.ErrorIs(t, write("second", nil), fs.ErrExist)

	content, err := os.ReadFile(filepath.Join(path, "a"))
	require.NoError(t, err)
	require.Equal(t, "whole", string(content))
	info, err := dir.Stat("a")
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o640), info.Perm)
}
