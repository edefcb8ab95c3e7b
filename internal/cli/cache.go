package cli

import (
	"os"
	"path/filepath"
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

// trashDir returns where foreign files are saved.
func trashDir() string { return os.Getenv("TREESYNC_TRASH") }
