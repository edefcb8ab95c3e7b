package source

import (
	"context"
	"slices"

	"github.com/treesync/treesync/internal/archive"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
)

// This file has what is special about a source that is unpacked.

// finderMetadata is where a zip that the Finder made keeps extended attributes.
const finderMetadata = "__MACOSX"

// openArchive opens a source that is unpacked, and locates its top directory.
func (r *Root) openArchive(ctx context.Context) (*fsys.Location, error) {
	t := r.tree
	if t.FiltersOnly {
		return fsys.Locate(archive.Empty(), ".")
	}
	opened, err := archive.Open(ctx, r.At, archive.Options{
		NoLeases: r.tree.NoLeases,
		Label:    r.Label, Terms: t.Log.Terms, Duplicates: r.Duplicates,
		Strip: r.Strip, Cache: t.Cache, ImpliedBeside: t.impliedDirs,
	})
	if err != nil {
		return nil, err
	}
	t.archives = append(t.archives, opened)
	t.impliedDirs += opened.Implied
	if strips := opened.Strips(); len(strips) > 0 && !slices.Equal(strips, []int{r.Strip}) {
		r.Source = new(*r.Source) // Other trees share the original.
		r.Strip = strips[0]
		r.dotted = opened
	}
	return fsys.Locate(opened, ".")
}

// hasStripOf reports whether an entry belongs to this layer, in an archive where only some
// paths start with "./", so that Strip takes more of some than of others.
// What lies behind a followed link goes with the link.
func (l *layer) hasStripOf(name string) bool {
	ref := l.filters.Ref
	for above := ref; above.Parent != nil; above = above.Parent {
		if above.At != nil {
			return true
		}
	}
	return l.root().dotted.IsStrippedBy(ref.PathOf(name), l.strip)
}

// isFinderMetadata reports whether a name is the Finder's directory at the top of a zip.
func (f *Filters) isFinderMetadata(name string) bool {
	if name != finderMetadata || f.Ref.Parent != nil || f.root.tree.DefaultExcludes == option.DefaultExcludesNone {
		return false
	}
	opened, isArchive := f.Ref.At.FS.(*archive.Archive)
	return isArchive && opened.IsZip()
}

// SaveIndexes keeps in the cache what spares later runs decompressing the archives.
func (t *Tree) SaveIndexes() {
	for _, opened := range t.archives {
		opened.SaveIndex()
	}
}

// Damage returns a failure if an entry of an archive has turned out to be damaged.
// Nothing of such an archive is trusted, so the run must not begin to write.
func (t *Tree) Damage() error {
	for _, root := range t.Roots {
		opened, isArchive := root.Filters.Ref.At.FS.(*archive.Archive)
		if !isArchive {
			continue
		}
		if err := opened.Damage(); err != nil {
			return err
		}
	}
	return nil
}
