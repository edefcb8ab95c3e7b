package selection

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// openDir is an [fs.ReadDirFile].
type openDir struct {
	path   string
	info   *entry
	unread []*entry
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *openDir) Close() error               { return nil }

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.path, Err: syscall.EISDIR}
}

func (d *openDir) ReadDir(most int) ([]fs.DirEntry, error) {
	n := len(d.unread)
	if most > 0 && n == 0 {
		return nil, io.EOF
	}
	if most > 0 {
		n = min(n, most)
	}
	list := dirEntries(d.unread[:n])
	d.unread = d.unread[n:]
	return list, nil
}

func dirEntries(entries []*entry) []fs.DirEntry {
	list := make([]fs.DirEntry, len(entries))
	for i, e := range entries {
		list[i] = fs.FileInfoToDirEntry(e)
	}
	return list
}

// openFile is an [fs.File] and an [io.Seeker], which net/http needs. It is for one goroutine at a time.
type openFile struct {
	in   *FS
	path string
	info *entry

	// reader is nil once the file is closed.
	reader io.Reader
	// content is nil if the bytes are in memory.
	content *source.Content
	// offset is where the next Read starts, and readerOffset where the reader stands.
	offset, readerOffset int64
}

// openFile is called within withSources.
func (f *FS) openFile(path string, e *entry) (*openFile, error) {
	content, err := f.sources.OpenFile(context.Background(), e.file)
	if err != nil {
		return nil, err
	}
	file := &openFile{in: f, path: path, info: e.named(path), reader: content.Reader, content: &content}
	file.info.size = content.Info.Size
	file.info.modified = content.Info.Modified
	if text, isInMemory := content.Bytes(); isInMemory {
		// An open Content holds part of a memory budget, for which the next Open could wait for ever.
		defer content.Close()
		file.reader, file.content = bytes.NewReader(text), nil
		return file, content.Verify()
	}
	return file, nil
}

func (o *openFile) Stat() (fs.FileInfo, error) { return o.info, nil }

func (o *openFile) Read(buffer []byte) (n int, err error) {
	err = o.in.withSources(func() (err error) {
		n, err = o.read(buffer)
		return err
	})
	if err == nil || err == io.EOF { //nolint:errorlint // Callers compare it too.
		return n, err
	}
	return n, &fs.PathError{Op: "read", Path: o.path, Err: report.Cause(err)}
}

func (o *openFile) read(buffer []byte) (int, error) {
	if o.reader == nil {
		return 0, fs.ErrClosed
	}
	if err := o.moveReader(); err != nil {
		return 0, err
	}
	n, err := o.reader.Read(buffer)
	o.offset += int64(n)
	o.readerOffset = o.offset
	if errors.Is(err, io.EOF) && o.content != nil {
		if err := o.content.Verify(); err != nil {
			return n, err
		}
	}
	return n, err
}

// moveReader brings the reader to the offset. One that cannot seek, such as that of a
// compressed entry, is read up to there, if need be from its start.
func (o *openFile) moveReader() error {
	if o.readerOffset == o.offset {
		return nil
	}
	if seeker, canSeek := o.reader.(io.Seeker); canSeek {
		if _, err := seeker.Seek(o.offset, io.SeekStart); err == nil {
			o.readerOffset = o.offset
			return nil
		}
	}
	if o.offset < o.readerOffset {
		again, err := o.in.openFile(o.path, o.info)
		if err != nil {
			return err
		}
		o.closeContent()
		o.reader, o.content, o.readerOffset = again.reader, again.content, 0
	}
	skipped, err := io.CopyN(io.Discard, o.reader, o.offset-o.readerOffset)
	o.readerOffset += skipped
	return err
}

// Seek only notes the offset, so that finding the size reads nothing.
func (o *openFile) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += o.offset
	case io.SeekEnd:
		offset += o.info.size
	default:
		offset = -1
	}
	if offset < 0 {
		return 0, &fs.PathError{Op: "seek", Path: o.path, Err: fs.ErrInvalid}
	}
	o.offset = offset
	return offset, nil
}

func (o *openFile) Close() error {
	if o.reader == nil {
		return &fs.PathError{Op: "close", Path: o.path, Err: fs.ErrClosed}
	}
	o.in.mu.Lock() // The source's filesystem may take one call at a time.
	defer o.in.mu.Unlock()
	o.closeContent()
	o.reader = nil
	return nil
}

func (o *openFile) closeContent() {
	if o.content != nil {
		o.content.Close()
		o.content = nil
	}
}
