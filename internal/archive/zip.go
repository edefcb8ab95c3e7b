package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"
	"golang.org/x/text/encoding/charmap"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
)

// This file indexes a zip, and reads the content of its entries.

// The records of a zip start with these.
const (
	entrySignature     = "PK\x03\x04"
	directorySignature = "PK\x01\x02"
	endSignature       = "PK\x05\x06"
	end64Signature     = "PK\x06\x06"
)

// readZip checks a zip's structure, and indexes it.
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
	end, err := FindZipEnd(file)
	switch {
	case err != nil:
		return err
	case end == nil && !startsWithEntry:
		return &problem{cause: "it is not a valid zip or tar archive", advice: "give " + knownFormats}
	case end != nil && end.Entries > maxEntries:
		return errTooManyEntries
	// A zip that is cut may end with one that it holds, which archive/zip would read instead.
	case startsWithEntry && (end == nil || !hasAt(file, end.DirectoryOffset, directorySignature)):
		return &problem{cause: "it is not a valid zip: it is cut short, or its end is damaged", advice: fetchAgain}
	}
	return nil
}

// hasAt reports whether a signature stands at an offset. It leaves an error for the next read to meet.
func hasAt(file io.ReaderAt, offset uint64, signature string) bool {
	found, _ := readAt(file, int64(offset), len(signature))
	return string(found) == signature
}

// ZipEnd is what the last record of a zip says about the directory of entries.
type ZipEnd struct{ Entries, DirectoryOffset uint64 }

// FindZipEnd reads the record that ends a zip. It returns nil if there is none.
func FindZipEnd(file *io.SectionReader) (*ZipEnd, error) {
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
		return &ZipEnd{Entries: order.Uint64(tail[at64+32:]), DirectoryOffset: order.Uint64(tail[at64+48:])}, nil
	}
	return &ZipEnd{Entries: uint64(order.Uint16(tail[at+10:])), DirectoryOffset: uint64(order.Uint32(tail[at+16:]))}, nil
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
	added := &entry{size: int64(stored.UncompressedSize64), modified: zipTime(stored), zip: stored}
	added.kind, added.perm = zipMode(stored, path)
	if added.kind == fsys.Symlink {
		added.target, err = readZipLink(stored)
		if err != nil {
			return err
		}
	}
	return a.add(path, added, a.chooseZipRepeat)
}

// chooseZipRepeat is the repeatRule of a zip, in which two entries of one name are usually a mistake.
func (a *Archive) chooseZipRepeat(earlier, later *entry) (replaces bool, err error) {
	path := zipPath(later.zip)
	switch {
	case earlier.kind == fsys.Directory || later.kind == fsys.Directory:
		return false, badEntry(path, "is both a directory and not one", packAgain)
	case a.Duplicates.LastWins():
		return true, nil
	}
	isSame := earlier.kind == later.kind && earlier.size == later.size && earlier.zip.CRC32 == later.zip.CRC32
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
	stored *zip.File
	reader io.Reader
	// inflater is nil unless the entry is deflated.
	inflater *inflater
	// size and checksum are those of what has been read.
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

// An entry's name, mode and time are read as Info-ZIP's unzip reads them.

// The systems on which an entry may have been made.
const (
	systemFAT   = 0
	systemUnix  = 3
	systemHPFS  = 6
	systemNTFS  = 10
	systemMVS   = 11 // Info-ZIP means NTFS by it.
	systemVFAT  = 14
	systemMacOS = 19
)

// The extra fields of an entry.
const (
	fieldTimestamp   = 0x5455
	fieldOldUnix     = 0x5855
	fieldUnicodePath = 0x7075
)

func systemOf(stored *zip.File) uint16 { return stored.CreatorVersion >> 8 }

func isFromWindows(stored *zip.File) bool {
	return slices.Contains([]uint16{systemFAT, systemHPFS, systemNTFS, systemMVS, systemVFAT}, systemOf(stored))
}

// zipPath returns an entry's slash-separated path.
func zipPath(stored *zip.File) string {
	name := decodeName(stored)
	// git archive and Java claim to be on FAT wherever they run, but they separate names by slashes.
	if isFromWindows(stored) && !strings.Contains(name, "/") {
		return strings.ReplaceAll(name, `\`, "/")
	}
	return name
}

// decodeName returns an entry's name in UTF-8, or as it is if nothing tells its encoding.
func decodeName(stored *zip.File) string {
	const flagUTF8 = 0x800
	if stored.Flags&flagUTF8 != 0 {
		return stored.Name
	}
	if name := unicodePath(stored); name != "" {
		return name
	}
	// Many tools write UTF-8 without saying so, and a real name in code page 437 is hardly ever valid as that.
	if !isFromWindows(stored) || utf8.ValidString(stored.Name) {
		return stored.Name
	}
	name, _ := charmap.CodePage437.NewDecoder().String(stored.Name) // Every byte has a meaning.
	return name
}

// unicodePath returns the name in the Unicode path field, unless the entry has been renamed since.
func unicodePath(stored *zip.File) string {
	const version, nameOffset = 1, 5
	field := extraField(stored, fieldUnicodePath)
	if len(field) < nameOffset || field[0] != version {
		return ""
	}
	if binary.LittleEndian.Uint32(field[1:]) != crc32.ChecksumIEEE([]byte(stored.Name)) {
		return ""
	}
	return string(field[nameOffset:])
}

// extraField returns the content of an entry's extra field, or nil if it has none with that ID.
func extraField(stored *zip.File, wanted uint16) []byte {
	for extra := stored.Extra; len(extra) >= 4; {
		id, size := binary.LittleEndian.Uint16(extra), int(binary.LittleEndian.Uint16(extra[2:]))
		extra = extra[4:]
		if size > len(extra) {
			break
		}
		if id == wanted {
			return extra[:size]
		}
		extra = extra[size:]
	}
	return nil
}

// zipTime prefers a Unix timestamp to the DOS time, which has no zone and counts in steps of 2 seconds.
func zipTime(stored *zip.File) time.Time {
	const hasModified = 1
	dos := DOSTime(stored.ModifiedDate, stored.ModifiedTime, time.Local) // Modified does not tell which field it came from.
	var seconds []byte
	if field := extraField(stored, fieldTimestamp); len(field) >= 5 && field[0]&hasModified != 0 {
		seconds = field[1:]
	} else if field := extraField(stored, fieldOldUnix); len(field) >= 8 {
		seconds = field[4:]
	} else {
		return dos
	}
	// The field does not say whether it has a sign, so past 2038 the DOS time must agree.
	const lastYearOfInt32 = 2038
	exact := binary.LittleEndian.Uint32(seconds)
	if int32(exact) < 0 && dos.Year() < lastYearOfInt32 {
		return dos
	}
	return time.Unix(int64(exact), 0)
}

// DOSTime reads a zip entry's date and time, which do not say in which zone they are.
func DOSTime(date, clock uint16, zone *time.Location) time.Time {
	year := 1980 + int(date>>9)
	month := time.Month(max(date>>5&0xf, 1))
	day := int(date & 0x1f)
	hour := int(clock >> 11)
	minute := int(clock >> 5 & 0x3f)
	second := int(clock&0x1f) * 2
	return time.Date(year, month, day, hour, minute, second, 0, zone)
}

// The attributes of an entry: Unix's in the upper half, and DOS's in the lower.
const (
	unixTypeMask = 0o170000
	unixDir      = 0o040000
	unixLink     = 0o120000
	dosReadOnly  = 0x01
	dosDir       = 0x10
)

// zipMode takes anything but a directory or a link for a file: zip stores what it read from a pipe as a FIFO.
func zipMode(stored *zip.File, path string) (fsys.Type, fs.FileMode) {
	unixMode, dosMode := stored.ExternalAttrs>>16, stored.ExternalAttrs&0xff
	isEmpty := stored.UncompressedSize64 == 0
	isFromUnix := systemOf(stored) == systemUnix || systemOf(stored) == systemMacOS
	isMarkedDir := dosMode&dosDir != 0
	if isFromUnix {
		isMarkedDir = unixMode&unixTypeMask == unixDir
	}
	kind, usualPerm := fsys.File, usualFilePerm
	if strings.HasSuffix(path, "/") || (isMarkedDir && isEmpty) {
		kind, usualPerm = fsys.Directory, usualDirPerm
	}
	unixPerm := fs.FileMode(unixMode).Perm()
	if !isFromUnix {
		if dosMode&dosReadOnly != 0 {
			usualPerm &^= 0o222
		}
		// Some tools on Unix claim to be on FAT. Their mode counts if it agrees with the DOS attributes.
		hasUnixMode := systemOf(stored) == systemFAT && unixPerm&0o700 == usualPerm&0o700
		if !hasUnixMode {
			return kind, usualPerm
		}
	}
	if kind == fsys.File && unixMode&unixTypeMask == unixLink && !isEmpty {
		kind = fsys.Symlink
	}
	return kind, cmp.Or(unixPerm, usualPerm)
}
