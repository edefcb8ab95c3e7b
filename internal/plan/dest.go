package plan

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

// LocateDest finds the destination, and refuses one that cannot or should not be synced into.
func LocateDest(on fsys.Filesystem, into string, deletes bool) (*fsys.Location, error) {
	dest, err := LocateDir(on, into, "the destination")
	if err != nil || !deletes {
		return dest, err
	}
	refuse := func(what string) error {
		return report.Refuse(report.ErrDangerousInto, into,
			fmt.Sprintf("the destination %q is %s, and all else in it would be deleted", into, what),
			"sync into a subdirectory, or use --no-delete")
	}
	if len(dest.Ancestors) == 0 || dest.Exists() && dest.Info.ID == dest.Ancestors[0].Dir.ID {
		return nil, refuse("the root of the filesystem")
	}
	homePath := homeDir()
	if homePath == "" {
		return dest, nil
	}
	if home, err := fsys.Locate(on, homePath); err == nil {
		if below, within := home.MayBeWithin(dest); within && below == "" {
			return nil, refuse("your home directory")
		}
	}
	for _, part := range append(fsys.LinksOn(on, homePath), nearest(on, homePath)...) {
		if _, within := part.MayBeWithin(dest); within {
			return nil, refuse("above your home directory")
		}
	}
	return dest, nil
}

// homeDir asks the system if the environment does not say, as under cron.
func homeDir() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if me, err := user.Current(); err == nil {
		return me.HomeDir
	}
	return ""
}

// nearest locates a path or, if it cannot be reached, the first directory above it that can.
func nearest(on fsys.Filesystem, path string) []*fsys.Location {
	for below := ""; path != below; path, below = filepath.Dir(path), path {
		if at, err := fsys.Locate(on, path); err == nil {
			return []*fsys.Location{at}
		}
	}
	return nil
}

// LocateDir finds a directory that is to be written in, and may be missing yet.
func LocateDir(on fsys.Filesystem, path, role string) (*fsys.Location, error) {
	refuse := func(problem, advice string) error {
		return report.Refuse(report.ErrInvalidSpec, path, fmt.Sprintf("%s %q %s", role, path, problem), advice)
	}
	dir, err := fsys.Locate(on, path)
	switch {
	case err != nil && !fsys.BadPath(err):
		return nil, report.Failure("reach", path, err)
	case err != nil:
		return nil, refuse(fmt.Sprint("cannot be reached: ", report.Cause(err)), "check the path")
	case dir.Exists() && dir.Info.Type != fsys.Directory:
		return nil, refuse("is a file", "name a directory")
	case !dir.Exists() && dir.Dangles():
		return nil, refuse("is behind a link that points to nothing", "create what it points to, or remove the link")
	}
	return dir, nil
}
