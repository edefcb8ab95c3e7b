package source

import (
	"context"

	"github.com/treesync/treesync/internal/archive"
	"github.com/treesync/treesync/internal/fsys"
)

// openArchive locates the top directory of a source that is an archive.
func (t *Tree) openArchive(ctx context.Context, source *Source, at *fsys.Location) (*fsys.Location, error) {
	if t.FiltersOnly {
		return fsys.Locate(archive.Empty(), ".")
	}
	options := archive.Options{
		Label: source.Label, Terms: t.Log.Terms,
		OnlyZip: source.OnlyZip, Duplicates: source.Duplicates, Cache: t.Cache,
	}
	opened, err := archive.Open(ctx, at, options)
	if err != nil {
		return nil, err
	}
	t.archives = append(t.archives, opened)
	return fsys.Locate(opened, ".")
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
