package undo

import (
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/trash"
)

func TestWhetherAFileIsStillWhatTheRunWrote(t *testing.T) {
	later := time.Unix(9, 9)
	for name, c := range map[string]struct {
		change                   func(*fsys.Info)
		followsUndo, isOwn, want bool
	}{
		"untouched":                          {change: func(*fsys.Info) {}, want: true},
		"grown":                              {change: func(i *fsys.Info) { i.Size++ }, followsUndo: true, isOwn: true},
		"edited":                             {change: func(i *fsys.Info) { i.Modified, i.Changed = later, later }, followsUndo: true},
		"edited, with its time put back":     {change: func(i *fsys.Info) { i.Changed = later }},
		"put back by an undo":                {change: func(i *fsys.Info) { i.Changed = later }, followsUndo: true, want: true},
		"given another mode by a later sync": {change: func(i *fsys.Info) { i.Changed = later }, isOwn: true, want: true},
		"given another time by a later sync": {change: func(i *fsys.Info) { i.Modified, i.Changed = later, later }, isOwn: true, want: true},
		"replaced by a later sync":           {change: func(i *fsys.Info) { i.Modified, i.ID.Inode = later, 8 }, isOwn: true},
	} {
		written := &trash.Version{Size: 5, Modified: time.Unix(1, 1), Changed: time.Unix(2, 2), Inode: 7}
		now := &fsys.Info{Size: 5, Modified: written.Modified, Changed: written.Changed, ID: fsys.ID{Inode: 7}}
		c.change(now)
		volume := &fsys.VolumeCaps{IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept}
		assert.Equal(t, c.want, isSameVersion(written, now, volume, c.followsUndo, func() bool { return c.isOwn }), name)
	}
}

func TestAModeThatHasChangedSinceGainsNothing(t *testing.T) {
	assert.Equal(t, fs.FileMode(0o600), narrowTo(0o600, 0o755))
	assert.Equal(t, fs.FileMode(0o700), narrowTo(0o777, 0o700))
	assert.Equal(t, 0o777|fs.ModeSticky, narrowTo(0o777|fs.ModeSticky, 0o777))
}
