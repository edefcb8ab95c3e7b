package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
)

// cacheDir returns where the record is kept, or "" for nowhere.
func cacheDir() string {
	dir := os.Getenv("TREESYNC_CACHE")
	if dir == "off" {
		return ""
	}
	if dir == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(userCache, "treesync")
	}
	dir, _ = filepath.Abs(dir) // A task's paths start elsewhere. On failure there is no cache.
	return dir
}

// trashDir returns where foreign files are saved, or "" for nowhere.
func trashDir() string {
	chosen := os.Getenv("TREESYNC_TRASH")
	if chosen == "off" {
		return ""
	}
	if chosen != "" {
		return chosen
	}
	state, err := stateDir()
	dir := filepath.Join(state, "treesync", "trash")
	if err == nil && mayCreateIn(dir) {
		return dir
	}
	// Others can write in the temporary directory, so the trash there must be seen to be ours.
	temporary := filepath.Join(os.TempDir(), "treesync-trash-"+strconv.Itoa(os.Getuid()))
	_ = os.Mkdir(temporary, 0o700)
	if !isOurDir(temporary) {
		return os.DevNull // A run with something to save is refused.
	}
	return temporary
}

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir()
	case "darwin":
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
