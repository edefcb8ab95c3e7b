package apply

import (
	"github.com/treesync/treesync/internal/fsys"
)

// MakeRoot creates a directory that was located as missing, with its parents,
// and locates it again.
func MakeRoot(at *fsys.Location, flush bool) (*fsys.Location, error) {
	if at.Exists() {
		return at, nil
	}
	if err := at.FS.(fsys.Writable).MkdirAll(at.Path); err != nil {
		return nil, err
	}
	made, err := fsys.Locate(at.FS, at.Path)
	if err != nil {
		return nil, err
	}
	if made.Path != at.Path || made.Info.Type != fsys.Directory {
		return nil, fsys.ErrReplaced // A link has appeared on the way, to a place that no guard has seen.
	}
	var cursor fsys.Cursor
	defer cursor.Close()
	for was, now := at, made; flush && !was.Exists() && len(was.Ancestors) > 0; {
		was, _ = was.Parent()
		now, _ = now.Parent()
		dir, err := enter(&cursor, fsys.RootRef(now, now.Path))
		if err == nil {
			err = dir.Sync()
		}
		if err != nil {
			return nil, err
		}
	}
	return made, nil
}
