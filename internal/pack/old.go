package pack

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/work"
)

// This file reads the archive that is there already. Package archive would index it in
// memory, and spool a compressed tar; here one entry at a time will do. Anyone may have
// written it, and whatever cannot be understood merely counts as different.

// oldEntry is an entry of the old archive.
type oldEntry struct {
	name        string
	kind        fsys.Type
	perm        unixPerm
	user, group uint32
	modified    int64
	// size is that of the content. A zip keeps the text of a link there, and a tar in link.
	size int64
	link string
	// content is set for a tar, and valid until the next entry. A zip has data instead.
	content io.Reader
	data    zipData
}

// oldArchive is the open file. Several goroutines may read it at once.
type oldArchive struct {
	info fsys.Info
	mu   sync.Mutex
	file fsys.Reader
}

// errOldChanged reports that the old archive is no longer the version that was planned with.
var errOldChanged = errors.New("it changed during the run")

// openOld opens the version of the archive that was located.
func openOld(w *work.Worker, at *fsys.Location) (*oldArchive, error) {
	var cursor fsys.Cursor
	defer cursor.Close()
	dir, name := fsys.FileRef(at)
	file, err := w.Open(&cursor, dir, name)
	if err != nil {
		return nil, err
	}
	old := &oldArchive{info: at.Info, file: file}
	if err := old.verify(); err != nil {
		fsys.CloseQuietly(file)
		return nil, err
	}
	return old, nil
}

// verify fails if the file has been written since it was located.
func (o *oldArchive) verify() error {
	now, err := o.file.Info()
	if err != nil || now.Type != fsys.File || !o.info.SameVersion(now) {
		return errOldChanged
	}
	return nil
}

func (o *oldArchive) ReadAt(buffer []byte, offset int64) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	seeker, canSeek := o.file.(io.Seeker)
	if !canSeek {
		return 0, errors.ErrUnsupported
	}
	if _, err := seeker.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.ReadFull(o.file, buffer)
}

// from returns the bytes from an offset to the end.
func (o *oldArchive) from(offset int64) *io.SectionReader {
	return io.NewSectionReader(o, offset, o.info.Size-offset)
}

// scan calls visit for each entry, in the order of the archive, until that fails.
func (o *oldArchive) scan(ctx context.Context, format option.Pack, visit func(*oldEntry) error) error {
	const maxWindow = 128 << 20 // The limit of zstd's own command.
	buffered := bufio.NewReaderSize(work.Stoppable(ctx, o.from(0)), outputBuffer)
	switch format {
	case option.PackZip:
		return o.scanZip(ctx, visit)
	case option.PackTarGz:
		plain, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		return scanTar(ctx, plain, visit)
	case option.PackTarZst:
		plain, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer plain.Close()
		return scanTar(ctx, plain, visit)
	}
	return scanTar(ctx, o.from(0), visit) // Without a buffer, it seeks past the contents.
}

func scanTar(ctx context.Context, input io.Reader, visit func(*oldEntry) error) error {
	reader := tar.NewReader(input)
	for ctx.Err() == nil {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		old := oldEntry{
			name: header.Name, kind: fsys.Other, perm: unixPerm(header.Mode & unixPermMask),
			user: uint32(header.Uid), group: uint32(header.Gid), modified: header.ModTime.Unix(),
			size: header.Size, content: reader,
		}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			continue
		case tar.TypeReg, tar.TypeLink, tar.TypeGNUSparse:
			old.kind = fsys.File
		case tar.TypeDir:
			old.kind = fsys.Directory
		case tar.TypeSymlink:
			old.kind, old.link = fsys.Symlink, header.Linkname
		}
		if err := visit(&old); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// errDiffers ends the writing of an archive that has turned out not to be the old one.
var errDiffers = errors.New("the bytes differ")

// matcher is a writer that fails unless it is given the bytes of a reader.
type matcher struct {
	expected *bufio.Reader
}

func (m matcher) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		expected, err := m.expected.Peek(min(len(rest), m.expected.Size()))
		if err != nil || string(expected) != string(rest[:len(expected)]) {
			return 0, errDiffers
		}
		_, _ = m.expected.Discard(len(expected)) // They are in the buffer.
		rest = rest[len(expected):]
	}
	return len(data), nil
}

// isAtEnd reports whether all of the reader's bytes have been given.
func (m matcher) isAtEnd() bool {
	_, err := m.expected.Peek(1)
	return errors.Is(err, io.EOF)
}
