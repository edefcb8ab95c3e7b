package treesync

import (
	"cmp"
	"fmt"

	"github.com/spf13/afero"
)

// checkFilesystems refuses the filesystems of afero on which a sync cannot be right.
// Only a Spec can name one, so the advice always names fields.
func (c *compiler) checkFilesystems() {
	const showsItsCache = "is a CacheOnReadFs, which shows the modes of its cache instead of the files' own"
	switch c.spec.Filesystem.(type) {
	case *afero.CacheOnReadFs:
		c.refuse("Spec.Filesystem "+showsItsCache, "give the filesystem that it caches")
	case *afero.RegexpFs:
		c.refuse("Spec.Filesystem is a RegexpFs, which rejects temporary names and does not rename directories",
			"give the filesystem that it wraps, and choose files with Spec.Include and Spec.Preserve")
	}
	for i, from := range c.spec.From {
		if hidesDirectories(cmp.Or(from.Filesystem, c.spec.Filesystem)) && from.FS == nil {
			c.refuse(fmt.Sprintf("From[%d] is on afero's zipfs or tarfs, which hides a directory that has no entry of its own", i),
				"name the archive's file, and set Source.Unpack")
		}
		_, isCache := from.Filesystem.(*afero.CacheOnReadFs)
		setsModes := cmp.Or(from.FileMode, c.spec.FileMode) != 0 && cmp.Or(from.DirMode, c.spec.DirMode) != 0
		if isCache && !setsModes {
			c.refuse(fmt.Sprintf("From[%d].Filesystem %s", i, showsItsCache),
				"give the filesystem that it caches, or set Source.FileMode and Source.DirMode")
		}
	}
}

// hidesDirectories goes by the type's name, so that no program has to link those packages.
func hidesDirectories(on afero.Fs) bool {
	name := fmt.Sprintf("%T", on)
	return name == "*zipfs.Fs" || name == "*tarfs.Fs"
}
