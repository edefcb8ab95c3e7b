// Package record remembers what earlier runs knew of a destination: which files equal
// their sources, so that a run need not read them again; which are treesync's own
// copies; and a few facts, such as which patterns have matched.
//
// All of it is fingerprints, each of which vouches for certain versions of files alone.
// So a record that is old, damaged or lost costs time and room in the trash, and never
// gives a wrong result.
package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
)

// A record's file has a header, the sorted entries, and a journal: the entries that later
// runs have appended, so that a small change costs a small write.
const (
	// signature changes whenever the entries come to mean something else.
	signature = "treesync record 5\n\x00\x00"
	// The header is the signature, the checksum of the sorted entries, and their number.
	headerSize = len(signature) + 4 + 8
	// maxJournal is the most entries that the journal takes before the file is written anew.
	maxJournal = 1024
)

// Record is where the knowledge of one destination is kept. One run at a time may use it.
type Record struct {
	// File is nil if the record lives in memory only. It is set to nil if it cannot be written.
	File *File
	// memory has the entries of a record without a File.
	memory []entry
}

// stored is a record's file, open for reading.
type stored struct {
	file     *os.File
	info     os.FileInfo
	checksum uint32
	// count is the number of sorted entries.
	count int
	// journal has the latest entry last.
	journal []entry
}

// open returns nil if the file is missing, of another version, or cut short.
func (f *File) open() *stored {
	file, err := os.Open(f.path())
	if err != nil {
		return nil
	}
	s := &stored{file: file}
	if !s.readHeaderAndJournal() {
		fsys.CloseQuietly(file)
		return nil
	}
	return s
}

func (s *stored) readHeaderAndJournal() (isSound bool) {
	var header [headerSize]byte
	var err error
	s.info, err = s.file.Stat()
	if err != nil || !s.info.Mode().IsRegular() || s.info.Size() > maxFileSize {
		return false
	}
	if _, err := s.file.ReadAt(header[:], 0); err != nil || !bytes.HasPrefix(header[:], []byte(signature)) {
		return false
	}
	s.checksum = binary.NativeEndian.Uint32(header[len(signature):])
	count := binary.NativeEndian.Uint64(header[len(signature)+4:])
	size := uint64(s.info.Size()) - uint64(headerSize)
	if size%entrySize != 0 || count > size/entrySize {
		return false
	}
	s.count = int(count)
	journalLength := int(size/entrySize - count)
	if journalLength > maxJournal {
		return false
	}
	s.journal, err = readEntries(s.file, s.count, journalLength)
	return err == nil
}

func readEntries(file io.ReaderAt, first, count int) ([]entry, error) {
	entries := make([]entry, count)
	if _, err := file.ReadAt(bytesOf(entries), int64(headerSize)+int64(first)*entrySize); err != nil {
		return nil, err
	}
	return entries, nil
}

// readAll returns the entries with the journal applied, unless they are damaged.
func (s *stored) readAll() (entries []entry, isSound bool) {
	entries, err := readEntries(s.file, 0, s.count)
	if err != nil || crc32.ChecksumIEEE(bytesOf(entries)) != s.checksum {
		return nil, false
	}
	return merge(entries, latestOfEach(slices.Clone(s.journal))), true
}

func (s *stored) close() {
	if s != nil {
		fsys.CloseQuietly(s.file)
	}
}

// appendToJournal adds changes to the file. A write that is cut short leaves whole
// entries, which are true, or a size that gives the damage away.
func (f *File) appendToJournal(changes []entry) error {
	file, err := os.OpenFile(f.path(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(bytesOf(changes))
	return cmp.Or(err, file.Close())
}

func (f *File) writeEntries(entries []entry) error {
	header := binary.NativeEndian.AppendUint32([]byte(signature), crc32.ChecksumIEEE(bytesOf(entries)))
	header = binary.NativeEndian.AppendUint64(header, uint64(len(entries)))
	return f.write(header, bytesOf(entries))
}
