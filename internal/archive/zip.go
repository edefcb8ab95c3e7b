package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
)

// The records of a zip start with these.
const (
	entrySignature     = "PK\x03\x04"
	directorySignature = "PK\x01\x02"
	endSignature       = "PK\x05\x06"
	end64Signature     = "PK\x06\x06"
)

func (a *Archive) readZip(ctx context.Context, file *io.SectionReader) error {
	if err := checkZipEnd(file); err != nil {
		return err
	}
	reader, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	// Entries that share their data are how a small zip unpacks to terabytes.
	room := uint64(file.Size())
	for _, stored := range reader.File {
		if stored.CompressedSize64 > room {
			return errors.New("its entries overlap")
		}
		room -= stored.CompressedSize64
		if err := checkZipName(ctx, file, stored); err != nil {
			return err
		}
	}
	return a.indexZip(ctx, reader)
}

// checkZipName looks for an entry's name in its own header, which stands before its
// data. No checksum covers the directory, and a damaged name there would make the
// copy under the right name stale.
func checkZipName(ctx context.Context, file *io.SectionReader, stored *zip.File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dataOffset, err := stored.DataOffset()
	if err != nil {
		return err
	}
	// Extra fields stand between the name and the data. They are mostly short.
	for _, extraSize := range [...]int{64, math.MaxUint16} {
		start := max(dataOffset-int64(extraSize+len(stored.Name)), 0)
		header, err := readAt(file, start, int(dataOffset-start))
		if err != nil || bytes.Contains(header, []byte(stored.Name)) {
			return err
		}
	}
	return badEntry(zipPath(stored), "has another name in its own header, so the archive is damaged", fetchAgain)
}

// checkZipEnd looks at the record that ends a zip, before the directory is read into memory.
func checkZipEnd(file *io.SectionReader) error {
	startsWithEntry := hasAt(file, 0, entrySignature)
	end, err := findZipEnd(file)
	switch {
	case err != nil:
		return err
	case end == nil && !startsWithEntry:
		return &problem{cause: "it is not a valid zip or tar archive", advice: "give " + knownFormats}
	case end != nil && end.entries > maxEntries:
		return errTooManyEntries
	// A zip that is cut may end with one that it holds, which archive/zip would read instead.
	case startsWithEntry && (end == nil || !hasAt(file, end.directoryOffset, directorySignature)):
		return &problem{cause: "it is not a valid zip: it is cut short, or its end is damaged", advice: fetchAgain}
	}
	return nil
}

// hasAt leaves an error for the next read to meet.
func hasAt(file io.ReaderAt, offset uint64, signature string) bool {
	found, _ := readAt(file, int64(offset), len(signature))
	return string(found) == signature
}

type zipEnd struct{ entries, directoryOffset uint64 }

func findZipEnd(file *io.SectionReader) (*zipEnd, error) {
	// A zip64 record and its locator may stand before the record, and a comment after it.
	const endSize, end64Size, locatorSize = 22, 56, 20
	const longestTail = end64Size + locatorSize + endSize + math.MaxUint16
	tail, err := readAt(file, max(file.Size()-longestTail, 0), longestTail)
	if err != nil {
		return nil, err
	}
	lastStart := max(len(tail)-endSize+len(endSignature), 0)
	at := bytes.LastIndex(tail[:lastStart], []byte(endSignature))
	if at < 0 {
		return nil, nil
	}
	order := binary.LittleEndian
	at64 := at - locatorSize - end64Size
	if at64 >= 0 && bytes.HasPrefix(tail[at64:], []byte(end64Signature)) {
		return &zipEnd{entries: order.Uint64(tail[at64+32:]), directoryOffset: order.Uint64(tail[at64+48:])}, nil
	}
	return &zipEnd{entries: uint64(order.Uint16(tail[at+10:])), directoryOffset: uint64(order.Uint32(tail[at+16:]))}, nil
}

func (a *Archive) indexZip(ctx context.Context, reader *zip.Reader) error {
	a.isZip = true
	for _, stored := range reader.File {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := a.addZipEntry(stored); err != nil {
			return err
		}
	}
	return nil
}

func (a *Archive) addZipEntry(stored *zip.File) (err error) {
	path := zipPath(stored)
	if hasDrive := len(path) > 2 && path[1:3] == ":/"; hasDrive {
		return leadsOutside(path)
	}
	added := &entry{Size: int64(stored.UncompressedSize64), Modified: zipTime(stored), zip: stored}
	added.Kind, added.Perm = zipMode(stored, path)
	if added.Kind == fsys.Symlink {
		added.Target, err = readZipLink(stored)
		if err != nil {
			return err
		}
	}
	return a.add(path, added, a.settleZipRepeat)
}

func (a *Archive) settleZipRepeat(earlier, later *entry) (replaces bool, err error) {
	path := zipPath(later.zip)
	switch {
	case earlier.Kind == fsys.Directory || later.Kind == fsys.Directory:
		return false, badEntry(path, "is both a directory and not one", packAgain)
	case a.Duplicates.LastWins():
		return true, nil
	}
	isSame := earlier.Kind == later.Kind && earlier.Size == later.Size && earlier.zip.CRC32 == later.zip.CRC32
	if isSame || a.Duplicates.FirstWins() {
		return false, nil
	}
	return false, badEntry(path, "stands twice, with different content", "choose with "+a.Terms.Set(option.DuplicateRule, "first")+" or last")
}

// readZipLink reads the entry's content, which is where a zip keeps a link's text.
func readZipLink(stored *zip.File) (string, error) {
	if stored.UncompressedSize64 > maxNameText {
		return "", badEntry(zipPath(stored), fmt.Sprintf("is a link whose target is longer than %d bytes", maxNameText), packAgain)
	}
	if err := checkReadable(stored); err != nil {
		return "", err
	}
	content, err := openZipEntry(stored)
	if err != nil {
		return "", err
	}
	defer fsys.CloseQuietly(content)
	text, err := io.ReadAll(content)
	return string(text), err
}

const methodBzip2 = 12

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
	if stored.Method == zip.Store || stored.Method == zip.Deflate || stored.Method == methodBzip2 {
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
		content.inflater.input.Reset(raw)
		content.reader = content.inflater.decoder
		err = content.reader.(flate.Resetter).Reset(content.inflater.input, nil)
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

func (c *zipContent) Read(buffer []byte) (int, error) {
	n, err := c.reader.Read(buffer)
	c.size += uint64(n)
	c.checksum = crc32.Update(c.checksum, crc32.IEEETable, buffer[:n])
	switch {
	case c.size > c.stored.UncompressedSize64:
		return 0, errors.New("zip: an entry is longer than it says")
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
