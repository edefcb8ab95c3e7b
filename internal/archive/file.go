package archive

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

// file is an fsys.Reader. It touches the archive only once it is read.
type file struct {
	dir     *dir
	name    string
	entry   *entry
	content io.ReadCloser
	read    int64
}

func (f *file) Info() (fsys.Info, error) { return f.dir.archive.describe(f.entry), nil }

func (f *file) Read(buffer []byte) (int, error) {
	a := f.dir.archive
	n, err := f.readContent(buffer)
	if err == nil {
		return n, nil
	}
	if a.checkContent != nil {
		if changeErr := a.checkContent(); changeErr != nil {
			return 0, changeErr
		}
	}
	if errors.Is(err, io.EOF) && f.read == f.entry.size {
		return n, io.EOF
	}
	return 0, f.fail(err)
}

// fail tells the archive of an error that shows it to be damaged.
func (f *file) fail(err error) error {
	if _, isIO := errors.AsType[*ioError](err); isIO {
		return err
	}
	a := f.dir.archive
	label, cause := fsys.Join(a.Label, filepath.Join(f.dir.path, f.name)), damaged(err)
	a.noteFailure(label, report.Failure("read", label, cause))
	return cause
}

func (f *file) readContent(buffer []byte) (n int, err error) {
	if f.content == nil {
		f.content, err = f.dir.archive.openContent(f.entry)
		if err != nil {
			return 0, noEOF(err)
		}
	}
	n, err = f.content.Read(buffer)
	f.read += int64(n)
	return n, err
}

func (f *file) Close() error {
	if f.content == nil {
		return nil
	}
	content := f.content
	f.content = nil
	return content.Close()
}

func (a *Archive) openContent(e *entry) (io.ReadCloser, error) {
	if e.zip != nil {
		return openZipEntry(e.zip)
	}
	return openTarEntry(a.content, e)
}

// noEOF is for a place where the data must go on.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
