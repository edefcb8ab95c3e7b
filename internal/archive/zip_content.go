package archive

import (
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
)

// This file reads the content of a zip's entry.

const methodBzip2 = 12

// methodNames has the other methods that zip tools offer.
var methodNames = map[uint16]string{
	1: "Shrink", 6: "Implode", 9: "Deflate64", 14: "LZMA", 20: "Zstandard", 93: "Zstandard", 95: "XZ", 96: "JPEG", 97: "WavPack", 98: "PPMd",
}

// checkReadable refuses an entry that is encrypted, or compressed by an unknown method.
func checkReadable(stored *zip.File) error {
	const flagEncrypted = 1
	const advice = "exclude it, or " + useAnotherTool
	if stored.Flags&flagEncrypted != 0 {
		return badEntry(zipPath(stored), "is encrypted with a password", advice)
	}
	switch stored.Method {
	case zip.Store, zip.Deflate, methodBzip2:
		return nil
	}
	// A program may have registered a decompressor of its own with archive/zip.
	content, err := stored.Open()
	if err == nil {
		_ = content.Close() // It was not even read.
	}
	if !errors.Is(err, zip.ErrAlgorithm) {
		return nil // Reading the entry meets any other error again.
	}
	method := fmt.Sprintf("method %d", stored.Method)
	if name, isKnown := methodNames[stored.Method]; isKnown {
		method = fmt.Sprintf("%s (%s)", name, method)
	}
	return badEntry(zipPath(stored), "is compressed by "+method+", which cannot be read", advice)
}

// openZipEntry does not register its decompressors, since the zip.Reader may be the caller's.
func openZipEntry(stored *zip.File) (io.ReadCloser, error) {
	raw, err := stored.OpenRaw()
	if err != nil {
		return nil, err
	}
	content := &zipContent{stored: stored}
	switch stored.Method {
	case zip.Store:
		content.reader = raw
	case zip.Deflate:
		content.inflater = inflaters.Get().(*inflater)
		content.reader, err = content.inflater.start(raw)
	case methodBzip2:
		content.reader = bzip2.NewReader(raw)
	default:
		return stored.Open()
	}
	return content, err
}

// zipContent checks an entry's size and checksum when its end is read.
type zipContent struct {
	stored   *zip.File
	reader   io.Reader
	inflater *inflater
	size     uint64
	checksum uint32
}

var errWrongSize = errors.New("zip: an entry is longer than it says")

func (c *zipContent) Read(buffer []byte) (int, error) {
	n, err := c.reader.Read(buffer)
	c.size += uint64(n)
	c.checksum = crc32.Update(c.checksum, crc32.IEEETable, buffer[:n])
	switch {
	case c.size > c.stored.UncompressedSize64:
		return 0, errWrongSize
	case !errors.Is(err, io.EOF):
		return n, err
	case c.size < c.stored.UncompressedSize64:
		return 0, io.ErrUnexpectedEOF
	case c.checksum != c.stored.CRC32:
		return 0, zip.ErrChecksum
	}
	return n, io.EOF
}

func (c *zipContent) Close() error {
	if c.inflater != nil {
		c.inflater.input.Reset(nil)
		inflaters.Put(c.inflater)
		c.inflater = nil
	}
	return nil
}

// inflater is a Deflate decoder and its buffer, which cost more to make than a small entry does to read.
type inflater struct {
	input   *bufio.Reader
	decoder io.Reader
}

var inflaters = sync.Pool{New: func() any {
	input := bufio.NewReaderSize(nil, 64<<10)
	return &inflater{input: input, decoder: flate.NewReader(input)}
}}

func (i *inflater) start(raw io.Reader) (io.Reader, error) {
	i.input.Reset(raw)
	return i.decoder, i.decoder.(flate.Resetter).Reset(i.input, nil)
}
