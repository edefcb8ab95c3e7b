package pack

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"

	"github.com/treesync/treesync/internal/fsys"
)

// This file writes a zip, as PKWARE's APPNOTE.TXT describes it. archive/zip would keep
// some 300 bytes for each entry until the end, and cannot be given headers that were
// made on other goroutines.

// The records of a zip start with these.
const (
	localSignature      = "PK\x03\x04"
	descriptorSignature = "PK\x07\x08"
	centralSignature    = "PK\x01\x02"
	endSignature        = "PK\x05\x06"
	end64Signature      = "PK\x06\x06"
	locatorSignature    = "PK\x06\x07"
)

// The sizes of the records, less their names, extra fields and comments.
const (
	localSize   = 30
	centralSize = 46
	end64Size   = 56
)

// zipOverhead is more than a local header takes besides its name.
const zipOverhead = 80

const (
	methodStore   = 0
	methodDeflate = 8

	flagDescriptor = 0x008
	flagUTF8       = 0x800

	// The versions of the format that a reader needs, and the system whose modes are stored.
	versionDeflate = 20
	versionZip64   = 45
	systemUnix     = 3

	// The extra fields.
	fieldZip64     = 0x0001
	fieldTimestamp = 0x5455
	fieldOwner     = 0x7875

	// A number that does not fit its field is stored as this, and again in a zip64 field.
	overflow16 = math.MaxUint16
	overflow32 = math.MaxUint32
)

// An entry's attributes are its Unix mode in the upper half, and DOS's flags in the lower.
const (
	unixTypeMask = 0o170000
	dosDirectory = 0x10
)

var unixTypes = [...]uint32{fsys.File: 0o100000, fsys.Directory: 0o040000, fsys.Symlink: 0o120000}

// The first and the last date that a zip can hold: 1980-01-01 00:00:00 and 2107-12-31 23:59:58.
const (
	firstZipDate = 315532800
	lastZipDate  = 4354819198
)

var little = binary.LittleEndian

// zipData describes the content of an entry as a zip stores it.
type zipData struct {
	// oldOffset is where the entry's local header starts in the old archive.
	oldOffset int64
	// size is that of the stored bytes, and crc the checksum of the original ones.
	size       int64
	crc        uint32
	isDeflated bool
	// hasDescriptor says that the sizes and the checksum follow the content, since they
	// were not known before it. JarInputStream allows that only for a deflated entry.
	hasDescriptor bool
	// isCarried says that the old archive holds the content just as it would be compressed now.
	isCarried bool
}

type zipWriter struct {
	settings *Settings
	out      *countingWriter
	// old is what carried entries are read from.
	old *zipCarrier
	// deflaters are for small files, each of which one worker compresses. A large one goes through large.
	// It has a place for each worker that may compress, and a nil one is made when it is first needed.
	deflaters chan *flate.Writer
	large     *blockWriter
	// written lists the entries for the central directory.
	written []placedEntry
	// header is a buffer for the calls that are made one at a time.
	header []byte
}

// placedEntry is an entry with the offset of its local header.
type placedEntry struct {
	*entry
	offset int64
}

func newZipWriter(file *bufio.Writer, settings *Settings, workers, entries int, old *zipCarrier) *zipWriter {
	z := &zipWriter{settings: settings, out: &countingWriter{out: file}, old: old}
	z.deflaters = make(chan *flate.Writer, min(workers, deflateCodec.maxWorkers))
	for range cap(z.deflaters) {
		z.deflaters <- nil
	}
	z.large = newBlockWriter(z.out, deflateCodec, workers)
	z.written = make([]placedEntry, 0, entries)
	return z
}

// countingWriter counts the bytes that it passes on.
type countingWriter struct {
	out   io.Writer
	count int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.count += int64(len(data))
	return w.out.Write(data)
}

func (z *zipWriter) encode(buffer []byte, e *entry, content []byte) ([]byte, error) {
	if e.data.isCarried {
		return buffer, nil
	}
	if e.kind == fsys.Symlink {
		content = []byte(e.linkText())
	}
	// The header's length does not depend on how the content turns out, so it is written again over itself.
	headerStart := len(buffer)
	e.data = zipData{crc: crc32.ChecksumIEEE(content)}
	buffer = z.appendLocalHeader(buffer, e)
	dataStart := len(buffer)
	if e.kind == fsys.File && len(content) > 0 {
		buffer = z.appendDeflated(buffer, content)
		e.data.isDeflated = len(buffer)-dataStart < len(content)
	}
	if !e.data.isDeflated {
		buffer = append(buffer[:dataStart], content...)
	}
	e.data.size = int64(len(buffer) - dataStart)
	z.appendLocalHeader(buffer[:headerStart], e)
	return buffer, nil
}

func (z *zipWriter) appendDeflated(buffer, content []byte) []byte {
	deflater := <-z.deflaters
	if deflater == nil {
		deflater = newDeflater()
	}
	defer func() { z.deflaters <- deflater }()
	output := bytes.NewBuffer(buffer)
	deflater.Reset(output)
	// Writing to memory cannot fail.
	_, _ = deflater.Write(content)
	_ = deflater.Close()
	return output.Bytes()
}

func (z *zipWriter) write(e *entry, encoded []byte) error {
	if e.data.isCarried {
		return z.writeAround(e, func() error { return z.old.copyData(z.out, e) })
	}
	z.written = append(z.written, placedEntry{e, z.out.count})
	_, err := z.out.Write(encoded)
	return err
}

// writeLarge deflates even what does not shrink, which is known too late, and costs 5 bytes in 64 KiB.
func (z *zipWriter) writeLarge(e *entry, copyContent func(io.Writer) error) error {
	e.data = zipData{isDeflated: true, hasDescriptor: true}
	return z.writeAround(e, func() error {
		start := z.out.count
		content := &checksumWriter{out: z.large}
		if err := copyContent(content); err != nil {
			return err
		}
		err := z.large.Close()
		e.data.size, e.data.crc = z.out.count-start, content.crc
		return err
	})
}

// writeAround writes what stands before and after an entry's data.
func (z *zipWriter) writeAround(e *entry, writeData func() error) error {
	z.written = append(z.written, placedEntry{e, z.out.count})
	z.header = z.appendLocalHeader(z.header[:0], e)
	if _, err := z.out.Write(z.header); err != nil {
		return err
	}
	if err := writeData(); err != nil || !e.data.hasDescriptor {
		return err
	}
	z.header = appendDescriptor(z.header[:0], e)
	_, err := z.out.Write(z.header)
	return err
}

func (z *zipWriter) finish() error {
	start := z.out.count
	for _, placed := range z.written {
		z.header = z.appendCentralHeader(z.header[:0], placed)
		if _, err := z.out.Write(z.header); err != nil {
			return err
		}
	}
	_, err := z.out.Write(appendEnd(nil, len(z.written), start, z.out.count))
	return err
}

func (z *zipWriter) wait() { z.large.wait() }

// zipSize returns the size of an entry's content, which for a link is its text.
func (e *entry) zipSize() int64 { return e.size + int64(len(e.linkText())) }

func (z *zipWriter) appendLocalHeader(b []byte, e *entry) []byte {
	var extraSpace [64]byte
	extra := extraSpace[:0]
	crc, storedSize, size := e.data.crc, e.data.size, e.zipSize()
	if e.data.hasDescriptor {
		crc, storedSize, size = 0, 0, 0
	}
	// The field tells those who read from the start that the descriptor has 64-bit sizes.
	isZip64 := e.size > overflow32
	if isZip64 {
		storedSize, size = overflow32, overflow32
		extra = appendZip64Field(extra, 0, 0)
	}
	extra = z.appendCommonFields(extra, e)

	b = append(b, localSignature...)
	b = appendDescription(b, e, isZip64)
	b = little.AppendUint32(b, crc)
	b = little.AppendUint32(b, uint32(storedSize))
	b = little.AppendUint32(b, uint32(size))
	b = little.AppendUint16(b, uint16(e.nameLength()))
	b = little.AppendUint16(b, uint16(len(extra)))
	b = e.appendName(b)
	return append(b, extra...)
}

// appendDescriptor widens the sizes exactly when Java expects it to.
func appendDescriptor(b []byte, e *entry) []byte {
	b = append(b, descriptorSignature...)
	b = little.AppendUint32(b, e.data.crc)
	if max(e.size, e.data.size) > overflow32 {
		b = little.AppendUint64(b, uint64(e.data.size))
		return little.AppendUint64(b, uint64(e.size))
	}
	b = little.AppendUint32(b, uint32(e.data.size))
	return little.AppendUint32(b, uint32(e.size))
}

func (z *zipWriter) appendCentralHeader(b []byte, e placedEntry) []byte {
	var extraSpace [64]byte
	extra := extraSpace[:0]
	storedSize, size, offset := e.data.size, e.zipSize(), e.offset
	isZip64 := max(storedSize, size, offset) >= overflow32
	if isZip64 {
		extra = appendZip64Field(extra, size, storedSize, offset)
		storedSize, size, offset = overflow32, overflow32, overflow32
	}
	extra = z.appendCommonFields(extra, e.entry)
	attributes := (unixTypes[e.kind] | uint32(e.perm)) << 16
	if e.kind == fsys.Directory {
		attributes |= dosDirectory
	}

	b = append(b, centralSignature...)
	b = little.AppendUint16(b, systemUnix<<8|versionZip64)
	b = appendDescription(b, e.entry, isZip64)
	b = little.AppendUint32(b, e.data.crc)
	b = little.AppendUint32(b, uint32(storedSize))
	b = little.AppendUint32(b, uint32(size))
	b = little.AppendUint16(b, uint16(e.nameLength()))
	b = little.AppendUint16(b, uint16(len(extra)))
	b = append(b, make([]byte, 6)...) // No comment, the first disk, and no claim that it is text.
	b = little.AppendUint32(b, attributes)
	b = little.AppendUint32(b, uint32(offset))
	b = e.appendName(b)
	return append(b, extra...)
}

// appendDescription appends the fields that both headers start with.
func appendDescription(b []byte, e *entry, isZip64 bool) []byte {
	var version, flags, method uint16 = versionDeflate, 0, methodStore
	if isZip64 {
		version = versionZip64
	}
	if e.data.hasDescriptor {
		flags |= flagDescriptor
	}
	if !isASCII(e.dir.path) || !isASCII(e.base) {
		flags |= flagUTF8
	}
	if e.data.isDeflated {
		method = methodDeflate
	}
	b = little.AppendUint16(b, version)
	b = little.AppendUint16(b, flags)
	b = little.AppendUint16(b, method)
	return little.AppendUint32(b, dosTime(e.modified))
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// dosTime returns a date in UTC as DOS stores it, in steps of two seconds.
func dosTime(seconds int64) uint32 {
	t := time.Unix(seconds, 0).UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	date := (year-1980)<<9 | int(month)<<5 | day
	clock := hour<<11 | minute<<5 | second/2
	return uint32(date)<<16 | uint32(clock)
}

func appendZip64Field(b []byte, numbers ...int64) []byte {
	b = little.AppendUint16(b, fieldZip64)
	b = little.AppendUint16(b, uint16(8*len(numbers)))
	for _, number := range numbers {
		b = little.AppendUint64(b, uint64(number))
	}
	return b
}

// appendCommonFields appends the exact date, without which a reader would take the
// DOS time for a local one, and the owner if one was asked for.
func (z *zipWriter) appendCommonFields(b []byte, e *entry) []byte {
	if e.modified <= math.MaxUint32 {
		const hasModified = 1
		b = little.AppendUint16(b, fieldTimestamp)
		b = little.AppendUint16(b, 5)
		b = little.AppendUint32(append(b, hasModified), uint32(e.modified))
	}
	if user, group := z.settings.User, z.settings.Group; user != 0 || group != 0 {
		const version, idSize = 1, 4
		b = little.AppendUint16(b, fieldOwner)
		b = little.AppendUint16(b, 11)
		b = little.AppendUint32(append(b, version, idSize), user)
		b = little.AppendUint32(append(b, idSize), group)
	}
	return b
}

// appendEnd appends the records that end a zip, whose central directory lies from start to end.
func appendEnd(b []byte, entries int, start, end int64) []byte {
	size := end - start
	if entries >= overflow16 || max(start, size) >= overflow32 {
		b = append(b, end64Signature...)
		b = little.AppendUint64(b, end64Size-12) // The signature and this field do not count.
		b = little.AppendUint16(b, systemUnix<<8|versionZip64)
		b = little.AppendUint16(b, versionZip64)
		b = little.AppendUint64(b, 0) // This disk, and that of the directory.
		b = little.AppendUint64(b, uint64(entries))
		b = little.AppendUint64(b, uint64(entries))
		b = little.AppendUint64(b, uint64(size))
		b = little.AppendUint64(b, uint64(start))

		b = append(b, locatorSignature...)
		b = little.AppendUint32(b, 0) // The disk of the record above.
		b = little.AppendUint64(b, uint64(end))
		b = little.AppendUint32(b, 1) // The number of disks.
	}
	b = append(b, endSignature...)
	b = little.AppendUint32(b, 0) // This disk, and that of the directory.
	b = little.AppendUint16(b, uint16(min(entries, overflow16)))
	b = little.AppendUint16(b, uint16(min(entries, overflow16)))
	b = little.AppendUint32(b, uint32(min(size, overflow32)))
	b = little.AppendUint32(b, uint32(min(start, overflow32)))
	return little.AppendUint16(b, 0) // No comment.
}
