package pack

import (
	"archive/tar"
	"bufio"
	"bytes"
	"io"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
)

// tarBlock is the unit of a tar: headers and contents are padded to it.
const tarBlock = 512

// tarOverhead is the most that an entry with a short name takes besides its content.
const tarOverhead = 2 * tarBlock

// tarWriter writes a tar in GNU's format, which takes any name as the bytes that
// it is. A pax header would have readers convert it, and fail in the C locale.
type tarWriter struct {
	settings *Settings
	file     *bufio.Writer
	// out takes the tar itself, and leads to file.
	out io.Writer
	// compressor is nil for a plain tar, and checksum unless it is gzip.
	compressor *blockWriter
	checksum   *checksumWriter
}

func newTarWriter(file *bufio.Writer, settings *Settings, workers int) *tarWriter {
	t := &tarWriter{settings: settings, file: file, out: file}
	switch settings.Format {
	case option.PackTarGz:
		_, _ = file.WriteString(gzipHeader) // The buffer is empty, so that cannot fail.
		t.compressor = newBlockWriter(file, deflateCodec, workers)
		t.checksum = &checksumWriter{out: t.compressor}
		t.out = t.checksum
	case option.PackTarZst:
		t.compressor = newBlockWriter(file, zstdCodec, workers)
		t.out = t.compressor
	}
	return t
}

var tarTypes = map[fsys.Type]byte{fsys.File: tar.TypeReg, fsys.Directory: tar.TypeDir, fsys.Symlink: tar.TypeSymlink}

func (t *tarWriter) appendHeader(buffer []byte, e *entry) ([]byte, error) {
	header := bytes.NewBuffer(buffer)
	err := tar.NewWriter(header).WriteHeader(&tar.Header{
		Format:   tar.FormatGNU,
		Typeflag: tarTypes[e.kind],
		Name:     e.name(),
		Linkname: e.linkText(),
		Size:     e.size,
		Mode:     int64(e.perm),
		Uid:      int(t.settings.User),
		Gid:      int(t.settings.Group),
		ModTime:  time.Unix(e.modified, 0),
	})
	return header.Bytes(), err
}

// appendPadding appends the zeros that follow content of a size.
func appendPadding(buffer []byte, size int64) []byte {
	return append(buffer, make([]byte, -size&(tarBlock-1))...)
}

func (t *tarWriter) encode(buffer []byte, e *entry, content []byte) ([]byte, error) {
	buffer, err := t.appendHeader(buffer, e)
	buffer = append(buffer, content...)
	return appendPadding(buffer, e.size), err
}

func (t *tarWriter) write(_ *entry, encoded []byte) error {
	_, err := t.out.Write(encoded)
	return err
}

func (t *tarWriter) writeLarge(e *entry, copyContent func(io.Writer) error) error {
	header, err := t.appendHeader(nil, e)
	if err != nil {
		return err
	}
	if _, err := t.out.Write(header); err != nil {
		return err
	}
	if err := copyContent(t.out); err != nil {
		return err
	}
	_, err = t.out.Write(appendPadding(nil, e.size))
	return err
}

func (t *tarWriter) finish() error {
	if _, err := t.out.Write(make([]byte, 2*tarBlock)); err != nil {
		return err
	}
	if t.compressor == nil {
		return nil
	}
	if err := t.compressor.Close(); err != nil || t.checksum == nil {
		return err
	}
	_, err := t.file.Write(gzipTrailer(t.checksum))
	return err
}

func (t *tarWriter) wait() {
	if t.compressor != nil {
		t.compressor.wait()
	}
}
