// Package archive shows a zip or a tar as a read-only fsys.Filesystem.
//
// Opening an archive indexes all its entries, so one that is cut short or
// leads outside is refused before anything is written. Contents stay in the
// archive's file or, if that cannot be read at random, in a spool.
package archive

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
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

// openFile opens the archive for several goroutines to read at random. One that
// is not on disk is spooled, since its ReadAt may be missing or unsafe for that.
func (a *Archive) openFile(ctx context.Context, at *fsys.Location) (*io.SectionReader, error) {
	if at.FS.Caps().Disk {
		file, err := os.Open(at.Path)
		if err != nil {
			return nil, &ioError{err}
		}
		a.closers = append(a.closers, file)
		return io.NewSectionReader(diskFile{file}, 0, at.Info.Size), nil
	}
	parent, name := at.Parent()
	var cursor fsys.Cursor
	defer cursor.Close()
	file, err := cursor.Open(fsys.RootRef(parent, ""), name)
	if err != nil {
		return nil, &ioError{err}
	}
	defer file.Close() //nolint:errcheck // It is only read.
	copied := a.newSpool()
	size, err := io.Copy(copied, &stoppable{ctx: ctx, reader: file})
	if err != nil {
		return nil, &ioError{err}
	}
	return io.NewSectionReader(copied, 0, size), nil
}

// diskFile marks the system's errors, so that they do not pass for damage.
type diskFile struct{ file *os.File }

func (d diskFile) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := d.file.ReadAt(buffer, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, &ioError{report.Cause(err)}
	}
	return n, err
}

// checkUnchanged fails if a file has been written or replaced since it was located.
func checkUnchanged(at *fsys.Location) error {
	now, err := at.FS.Stat(at.Path)
	if err != nil && !fsys.Absent(err) {
		return &ioError{report.Cause(err)}
	}
	if err != nil || !at.Info.SameVersion(now) || at.Volume.IDs.Replaced(at.Info.ID, now.ID) {
		return errChanged
	}
	return nil
}

// stoppable is a reader that fails once a context has ended.
type stoppable struct {
	ctx    context.Context
	reader io.Reader
}

func (s *stoppable) Read(buffer []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.reader.Read(buffer)
}

// readAt returns the bytes at an offset, or fewer if the file ends.
func readAt(file io.ReaderAt, offset int64, length int) ([]byte, error) {
	buffer := make([]byte, length)
	n, err := file.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:n], err
}
