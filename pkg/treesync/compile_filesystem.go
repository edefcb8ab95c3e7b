package treesync

import (
	"archive/zip"
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/archive"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/internal/source"
)

// This file adapts the caller's filesystems to the engine's.

// volumeOf numbers a filesystem, so that two sources on one give a file the same ID.
func (c *compiler) volumeOf(filesystem any) uint64 {
	index := slices.IndexFunc(c.volumes, func(known any) bool { return isSame(known, filesystem) })
	if index < 0 {
		index, c.volumes = len(c.volumes), append(c.volumes, filesystem)
	}
	return uint64(index)
}

// isSame is == for two filesystems, which may be maps or otherwise not comparable.
func isSame(a, b any) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	switch {
	case isDisk(a) || isDisk(b):
		return isDisk(a) && isDisk(b)
	case x.Type() != y.Type():
		return false
	case x.Kind() == reflect.Map:
		return x.Pointer() == y.Pointer()
	}
	return x.Comparable() && x.Equal(y)
}

func isDisk(filesystem any) bool {
	switch filesystem.(type) {
	case nil, *afero.OsFs, afero.OsFs:
		return true
	}
	return false
}

// adapt gives the specs that have one Filesystem one adapter, so that their paths compare.
func (c *compiler) adapt(filesystem afero.Fs) fsys.Writable {
	volume := c.volumeOf(filesystem)
	if c.adapters[volume] == nil {
		c.adapters[volume] = virtual.FromAfero(filesystem, volume)
	}
	return c.adapters[volume]
}

// checkFilesystems refuses the filesystems of afero on which a sync cannot be right.
// Only a Spec can name one, so the advice always names fields.
func (c *compiled) checkFilesystems() {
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

// placeOnFilesystem sets the source's FS, Path and Label.
func (c *compiled) placeOnFilesystem(s *source.Source, from *Source) {
	if from.FS == nil && from.Filesystem == nil {
		c.require(!blank(from.Path), "a source is blank", "name a directory or a file")
		s.FS, s.Path = c.job.FS, c.job.Path(from.Path)
		s.Label = s.Path
		return
	}
	c.require(from.FS == nil || from.Filesystem == nil, "a source has both an FS and a Filesystem", "give one")
	s.Path = cmp.Or(from.Path, ".")
	s.Label = path.Join(fmt.Sprintf("From[%d]", s.Index), filepath.ToSlash(s.Path))
	if from.Filesystem != nil {
		s.FS = c.job.FS
		if !isSame(from.Filesystem, c.spec.Filesystem) {
			s.FS = virtual.FromAferoSource(from.Filesystem, c.volumeOf(from.Filesystem))
		}
		return
	}
	switch on := from.FS.(type) {
	case *zip.Reader:
		s.FS = c.zip(on, s)
	case *zip.ReadCloser:
		s.FS = c.zip(&on.Reader, s)
	default:
		s.FS = virtual.FromFS(on, c.volumeOf(on))
	}
}

// zip indexes an archive that the caller has opened.
func (c *compiled) zip(reader *zip.Reader, s *source.Source) fsys.Filesystem {
	options := archive.Options{Label: fmt.Sprintf("From[%d]", s.Index), Terms: c.job.Terms, Duplicates: s.Duplicates}
	entries, err := archive.FromZip(reader, c.volumeOf(reader), options)
	if err != nil {
		c.fail(err)
		return archive.Empty()
	}
	return entries
}
