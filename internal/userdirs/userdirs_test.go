//go:build unix && !darwin

package userdirs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func withHome(t *testing.T) string {
	home := t.TempDir()
	for _, name := range []string{"TREESYNC_CACHE", "TREESYNC_TRASH", "XDG_CACHE_HOME", "XDG_STATE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("TMPDIR", t.TempDir())
	return home
}

func TestTheUsualPlaces(t *testing.T) {
	home := withHome(t)
	require.Equal(t, filepath.Join(home, ".cache/treesync"), Cache())
	require.Equal(t, filepath.Join(home, ".local/state/treesync/trash"), Trash())
	require.True(t, IsDefaultTrash(Trash()))

	t.Setenv("XDG_CACHE_HOME", "relative")
	t.Setenv("XDG_STATE_HOME", filepath.Join(home, "state"))
	require.Equal(t, filepath.Join(home, ".cache/treesync"), Cache())
	require.Equal(t, filepath.Join(home, "state/treesync/trash"), Trash())

	t.Setenv("TREESYNC_CACHE", "off")
	t.Setenv("TREESYNC_TRASH", filepath.Join(home, "mine"))
	require.Empty(t, Cache())
	require.Equal(t, filepath.Join(home, "mine"), Trash())
	require.False(t, IsDefaultTrash(Trash()))

	entries, err := os.ReadDir(home)
	require.NoError(t, err)
	require.Empty(t, entries, "finding them makes nothing")
}

func TestAnotherUsersDirectoriesAreNotUsed(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a directory away")
	}
	home := withHome(t)
	require.NoError(t, os.Chown(home, 12345, 12345))
	t.Setenv("XDG_STATE_HOME", filepath.Join(home, "state"))
	require.Empty(t, trash.fromXDG())
	require.Empty(t, trash.fromEnvironment())
}

func TestANameThatIsTakenInTheTemporaryDirectoryIsPassedOver(t *testing.T) {
	home := withHome(t)
	usual := trash.inTempDir()
	require.DirExists(t, usual)
	require.NoError(t, os.Remove(usual))
	require.NoError(t, os.Symlink(home, usual))
	require.Equal(t, usual+"-2", trash.inTempDir())
}
