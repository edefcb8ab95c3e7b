// Package userdirs finds where a user's cache and trash are.
package userdirs

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
)

// Cache returns the absolute path of the directory for the record, or "" if the user has turned it off.
func Cache() string {
	return cache.find()
}

// Trash returns the absolute path of the trash, or "" if the user has turned it off.
func Trash() string {
	return trash.find()
}

// IsDefaultTrash reports whether a path is the trash of a user who has not chosen one.
func IsDefaultTrash(path string) bool {
	return os.Getenv(trash.variable) == "" && path == Trash()
}

// place describes where one kind of directory may be.
type place struct {
	// variable lets the user choose the directory, and xdgVariable the one that it lies in.
	variable, xdgVariable string
	// inHome and inMacHome are what xdgVariable stands for if it is not set.
	inHome, inMacHome string
	// name is the directory's path below that, and tempName its name in the temporary directory.
	name, tempName string
}

var (
	cache = place{"TREESYNC_CACHE", "XDG_CACHE_HOME", ".cache", "Library/Caches", "treesync", "treesync-cache"}
	trash = place{"TREESYNC_TRASH", "XDG_STATE_HOME", ".local/state", "Library/Application Support", "treesync/trash", "treesync-trash"}
)

func (p place) find() string {
	switch chosen := os.Getenv(p.variable); chosen {
	case "off":
		return ""
	case "":
	default:
		if absolute, err := filepath.Abs(chosen); err == nil { // A task's paths start elsewhere.
			return absolute
		}
		return chosen
	}
	for _, base := range []func() string{p.fromXDG, p.fromEnvironment, p.fromUserDatabase} {
		if dir := base(); dir != "" && mayCreate(filepath.Join(dir, p.name)) {
			return filepath.Join(dir, p.name)
		}
	}
	return p.inTempDir()
}

// fromXDG ignores a relative path, as the XDG specification says, and a directory that
// sudo has passed on from another user.
func (p place) fromXDG() string {
	dir := os.Getenv(p.xdgVariable)
	if !filepath.IsAbs(dir) {
		return ""
	}
	if owner := ownerOfNearest(dir); owner != os.Geteuid() && owner != 0 {
		return ""
	}
	return dir
}

func (p place) fromEnvironment() string {
	if runtime.GOOS == "windows" {
		dir, _ := os.UserCacheDir() // Without it, the next place is tried.
		return dir
	}
	return p.inHomeAt(os.Getenv("HOME"))
}

func (p place) fromUserDatabase() string {
	me, err := user.LookupId(strconv.Itoa(os.Geteuid()))
	if err != nil {
		return ""
	}
	return p.inHomeAt(me.HomeDir)
}

// inHomeAt returns "" for a home that is someone else's. A directory that we made there
// could lock its owner out of their own.
func (p place) inHomeAt(home string) string {
	if !filepath.IsAbs(home) || ownerOfNearest(home) != os.Geteuid() {
		return ""
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, p.inMacHome)
	}
	return filepath.Join(home, p.inHome)
}

// inTempDir makes the directory, since others can write in the temporary one: it must
// be seen to be ours. If someone else has taken its name, it tries the next.
func (p place) inTempDir() string {
	usual := filepath.Join(os.TempDir(), fmt.Sprintf("%s-%d", p.tempName, max(os.Geteuid(), 0)))
	for _, suffix := range []string{"", "-2", "-3"} {
		_ = os.Mkdir(usual+suffix, 0o700) // It may be there already.
		if isOurDir(usual + suffix) {
			return usual + suffix
		}
	}
	return usual + "-" + rand.Text() // A run with something to save will say what is wrong with it.
}
