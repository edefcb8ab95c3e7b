package archive

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

// This file reads the archive's own file.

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
