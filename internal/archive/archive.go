// Package archive shows a zip or a tar as a read-only fsys.Filesystem.
//
// Opening an archive indexes all its entries, so one that is cut short or
// leads outside is refused before anything is written. Contents stay in the
// archive's file or, if that cannot be read at random, in a spool.
package archive

import (
	"archive/zip"
	"context"
	"io"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
)

// Options says how to read an archive.
type Options struct {
	// Label is what messages call the archive, and Terms how they spell options.
	Label string
	Terms option.Terms
	// Strip is how many leading parts of each path will be dropped. See [Archive.Strips].
	Strip int
	// Beside is the archives that the run holds already, and that count towards the limit on implied directories.
	Beside []*Archive
	// Duplicates settles two different entries of one name in a zip. In a tar the last wins.
	Duplicates option.Duplicates
	// Cache, unless nil, is the directory that keeps the indexes of compressed tars.
	Cache *fsys.Location
}

// Archive is the tree of an archive's entries. Its paths are relative, and its root is ".".
type Archive struct {
	Options
	root *entry
	totals
	// version stands for the archive's file as it is now. It is part of every
	// entry's ID, so the record knows nothing of an archive that was rebuilt.
	version record.Hash
	// changed is every entry's change time. It is zero if the file has none.
	changed time.Time
	volume  fsys.VolumeCaps

	// content is what the offsets of a tar's entries refer to.
	content io.ReaderAt
	// checkContent, unless nil, fails if content has been written since it was indexed.
	checkContent func() error
	// loadContent is set if the index came from indexFile. It must be called before content is used.
	loadContent func() error
	indexFile   *record.File
	isZip       bool
	closers     []io.Closer

	mu          sync.Mutex
	damage      error
	damagedPath string
}

func newArchive(options Options) *Archive { return &Archive{Options: options, root: impliedDir()} }

// Empty returns an archive with no entries.
func Empty() *Archive { return newArchive(Options{}) }

// Open indexes the archive in a file, whose format is told by its content.
// The error is a refusal, a failure or the context's. The context also governs
// any decompressing that is put off until an entry is opened.
func Open(ctx context.Context, at *fsys.Location, options Options) (*Archive, error) {
	a := newArchive(options)
	if at.Info.Type != fsys.File {
		return nil, a.explain(&problem{cause: "it is not a file", advice: "name the archive itself"})
	}
	a.identify(at)
	err := a.read(ctx, at)
	err = a.conclude(ctx, at, err)
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// conclude gives the outcome of reading an archive's file through.
func (a *Archive) conclude(ctx context.Context, at *fsys.Location, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// A write in the meantime is the real cause of whatever looked wrong.
	if changeErr := checkUnchanged(at); changeErr != nil {
		return a.explain(changeErr)
	}
	if err != nil {
		return a.explain(err)
	}
	return nil
}

// FromZip indexes a zip that the caller has opened, on a volume of the given
// number. zip.Reader's own fs.FS would quietly repair a name that leads outside.
func FromZip(reader *zip.Reader, volume uint64, options Options) (*Archive, error) {
	a := newArchive(options)
	a.version = record.Hash(0).Number(volume)
	if err := a.indexZip(context.Background(), reader); err != nil {
		return nil, a.explain(err)
	}
	return a, nil
}

// identify makes the entries stand or fall in the record with the archive's file.
func (a *Archive) identify(at *fsys.Location) {
	info := at.Info
	a.version = record.Hash(0).ID(info.ID).Version(&info)
	a.volume = fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept, TimeStep: at.Volume.TimeStep, Mount: at.Volume.Mount}
	if !at.Volume.ShowsWrites(&info) || hasWriters(at) {
		return // Without a change time, nothing is recorded.
	}
	// The record waits until a file's later time is old enough for a write to show.
	a.changed = info.Changed
	if info.Modified.After(info.Changed) {
		a.changed = info.Modified
	}
}

func hasWriters(at *fsys.Location) bool {
	var cursor fsys.Cursor
	defer cursor.Close()
	file, err := cursor.Open(fsys.FileRef(at))
	if err != nil {
		return false // Reading it will say why.
	}
	defer fsys.CloseQuietly(file)
	return fsys.HasWriters(file, &at.Info)
}

func (a *Archive) read(ctx context.Context, at *fsys.Location) error {
	file, err := a.openFile(ctx, at)
	if err != nil {
		return err
	}
	format, err := detect(file)
	switch {
	case err != nil:
		return err
	case format == zipFormat:
		return a.readZip(ctx, file)
	case format == tarFormat:
		a.content = file
		a.checkContent = func() error { return checkUnchanged(at) }
		return a.indexTar(ctx, file, false)
	}
	return a.readWithCache(ctx, file, format, at)
}

// IsZip reports whether the archive is a zip.
func (a *Archive) IsZip() bool { return a.isZip }

// Damage returns an error if reading an entry has shown that the archive cannot be used.
func (a *Archive) Damage() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.damage
}

// noteFailure keeps the first failure in path order.
func (a *Archive) noteFailure(path string, failure error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.damage == nil || path < a.damagedPath {
		a.damage, a.damagedPath = failure, path
	}
}

// Close closes the archive's file, and frees its spool.
func (a *Archive) Close() {
	for _, closer := range a.closers {
		_ = closer.Close() // Nothing that was written is needed any more.
	}
	a.closers = nil
}
