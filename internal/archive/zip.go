package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
)

// This file indexes a zip.

// The records of a zip start with these.
const (
	entrySignature     = "PK\x03\x04"
	directorySignature = "PK\x01\x02"
	endSignature       = "PK\x05\x06"
	end64Signature     = "PK\x06\x06"
)

var errOverlap = errors.New("its entries overlap")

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
			return errOverlap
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
	head, err := readAt(file, 0, len(entrySignature))
	if err != nil {
		return err
	}
	startsWithEntry := string(head) == entrySignature
	end, err := findZipEnd(file)
	switch {
	case err != nil:
		return err
	case end == nil && !startsWithEntry:
		return &problem{cause: "it is not a valid zip or tar archive", advice: "give " + knownFormats}
	case end != nil && end.entries > maxEntries:
		return errTooManyEntries
	case !startsWithEntry:
		return nil
	}
	// A zip that is cut may end with one that it holds, which archive/zip would read instead.
	if end == nil || !end.isOf(file) {
		return &problem{cause: "it is not a valid zip: it is cut short, or its end is damaged", advice: fetchAgain}
	}
	return nil
}

// zipEnd is what the last record of a zip says about the directory of entries.
type zipEnd struct{ entries, directoryOffset uint64 }

// findZipEnd returns nil if there is no such record.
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

// isOf reports whether the directory lies where the record says, counted from the file's start.
func (e *zipEnd) isOf(file *io.SectionReader) bool {
	found, _ := readAt(file, int64(e.directoryOffset), len(directorySignature))
	return string(found) == directorySignature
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
	return a.add(path, added, a.settleZipRepeat)
}

func (a *Archive) settleZipRepeat(earlier, later *entry) (replaces bool, err error) {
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
	defer content.Close() //nolint:errcheck // It is only read.
	text, err := io.ReadAll(content)
	return string(text), err
}
