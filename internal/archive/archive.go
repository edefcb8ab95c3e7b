// Package archive shows a zip or a tar as a read-only fsys.Filesystem.
//
// Opening an archive indexes all its entries, so one that is cut short or
// leads outside is refused before anything is written. Contents stay in the
// archive's file or, if that cannot be read at random, in a spool.
package archive

import (
	"archive/zip"
	"cmp"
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
	"github.com/treesync/treesync/internal/work"
)

// Options says how to read an archive.
type Options struct {
	// Label is what messages call the archive, and Terms how they spell options.
	Label string
	Terms option.Terms
	// NoLeases asks for no lease on the archive. See fsys.MayBeMapped.
	NoLeases bool
	// Strip is how many leading parts of each path will be dropped. See [Archive.Strips].
	Strip int
	// ImpliedBeside is the sum of Implied for the archives that the run holds already.
	ImpliedBeside int
	// Duplicates settles two different entries of one name in a zip. In a tar the last wins.
	Duplicates option.Duplicates
	// Cache, unless nil, is the directory that keeps the indexes of compressed tars.
	Cache *fsys.Location
}

// Archive is the tree of an archive's entries. Its paths are relative, and its root is ".".
type Archive struct {
	Options
	// Implied counts the directories that have no entry of their own.
	Implied int

	root *entry
	// entries, size and text are what the archive has used of the other limits.
	entries    int
	size, text int64
	// at is the archive's file. It is nil for a zip that the caller has opened.
	at *fsys.Location
	// version stands for the archive's file as it is now. It is part of every
	// entry's ID, so the record knows nothing of an archive that was rebuilt.
	version record.Hash
	// changed is every entry's change time. It is zero if the file has none.
	changed time.Time
	volume  fsys.VolumeCaps

	// content is what the offsets of a tar's entries refer to.
	content io.ReaderAt
	// isPlainTar says that content is the archive's own file, where no checksum would show a write.
	isPlainTar bool
	// loadContent is set if the index came from indexFile. It must be called before content is used.
	loadContent func() error
	// indexFile is where the index is kept for later runs. It is nil if it is not.
	indexFile *record.File
	isZip     bool
	// closers holds the archive's file and its spool.
	closers []io.Closer

	// mu guards damage, which is the first failure in path order that reading an entry has shown.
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
		return nil, a.reportable(&problem{cause: "it is not a file", advice: "name the archive itself"})
	}
	a.identify(at)
	if err := a.checkOutcome(ctx, a.read(ctx)); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// checkOutcome takes the error, if any, of reading the archive's file through, and
// returns the one to report.
func (a *Archive) checkOutcome(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// A write in the meantime is the real cause of whatever looked wrong.
	if err := cmp.Or(a.checkUnchanged(), err); err != nil {
		return a.reportable(err)
	}
	return nil
}

// FromZip indexes a zip that the caller has opened, on a volume of the given
// number. zip.Reader's own fs.FS would quietly repair a name that leads outside.
func FromZip(reader *zip.Reader, volume uint64, options Options) (*Archive, error) {
	a := newArchive(options)
	a.version = record.Hash(0).Number(volume)
	if err := a.indexZip(context.Background(), reader); err != nil {
		return nil, a.reportable(err)
	}
	return a, nil
}

// identify makes the entries stand or fall in the record with the archive's file.
func (a *Archive) identify(at *fsys.Location) {
	info := at.Info
	a.at, a.version = at, record.Hash(0).ID(info.ID).Version(&info)
	a.volume = fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsNone, TimeStep: at.Volume.TimeStep, Mount: at.Volume.Mount}
	if !at.Volume.ShowsWrites(&info) || a.mayBeMapped(at) {
		return // Without a change time, nothing is recorded.
	}
	// The record waits until a file's later time is old enough for a write to show.
	a.changed = info.Changed
	if info.Modified.After(info.Changed) {
		a.changed = info.Modified
	}
}

// mayBeMapped reports whether the archive's file could be written without its times moving.
func (a *Archive) mayBeMapped(at *fsys.Location) bool {
	var cursor fsys.Cursor
	defer cursor.Close()
	file, err := cursor.Open(fsys.FileRef(at))
	if err != nil {
		return false // Reading it will say why.
	}
	defer fsys.CloseQuietly(file)
	return fsys.MayBeMapped(file, &at.Info, &at.Volume, !a.NoLeases)
}

// read fills in the index from the archive's file.
func (a *Archive) read(ctx context.Context) error {
	file, err := a.openFile(ctx)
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
		a.content, a.isPlainTar = file, true
		return a.indexTar(ctx, file, false)
	}
	return a.readWithCache(ctx, file, format)
}

// IsZip reports whether the archive is a zip.
func (a *Archive) IsZip() bool { return a.isZip }

// Damage returns an error if reading an entry has shown that the archive cannot be used.
func (a *Archive) Damage() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.damage
}

// noteFailure keeps the first failure in path order, so that the result does not depend on the workers.
func (a *Archive) noteFailure(path string, failure error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.damage == nil || path < a.damagedPath {
		a.damage, a.damagedPath = failure, path
	}
}

// Close closes the archive's file, and frees its spool. No entry can be read afterwards.
func (a *Archive) Close() {
	for _, closer := range a.closers {
		fsys.CloseQuietly(closer)
	}
	a.closers = nil
}

// openFile opens the archive for several goroutines to read at random. One that
// is not on disk is spooled, since its ReadAt may be missing or unsafe for that.
func (a *Archive) openFile(ctx context.Context) (*io.SectionReader, error) {
	if a.at.FS.Caps().Disk {
		// Race: another file may have taken the name since it was located. checkUnchanged then fails.
		file, err := os.Open(a.at.Path)
		if err != nil {
			return nil, &ioError{err}
		}
		a.closers = append(a.closers, file)
		return io.NewSectionReader(diskFile{file}, 0, a.at.Info.Size), nil
	}
	var cursor fsys.Cursor
	defer cursor.Close()
	file, err := cursor.Open(fsys.FileRef(a.at))
	if err != nil {
		return nil, &ioError{err}
	}
	defer fsys.CloseQuietly(file)
	copied := a.newSpool()
	size, err := io.Copy(copied, work.Stoppable(ctx, file))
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

// checkUnchanged fails if the archive's file has been written or replaced since it was located.
func (a *Archive) checkUnchanged() error {
	now, err := a.at.FS.Stat(a.at.Path)
	if err != nil && !fsys.Absent(err) {
		return &ioError{report.Cause(err)}
	}
	if err != nil || !a.at.Info.SameVersion(now) || a.at.Volume.IDs.Replaced(a.at.Info.ID, now.ID) {
		return &ioError{errors.New("the archive changed during the run")}
	}
	return nil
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
