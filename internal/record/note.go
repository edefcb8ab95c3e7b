package record

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/treesync/treesync/internal/fsys"
)

// A note is bytes that another package wants to remember. It is kept beside the
// records, under a key of its own, and is swept as they are.

// A note's file is this header, the bytes' checksum and the bytes.
const noteHeader = "treesync note 1\n"

func notePrefix(note []byte) []byte {
	return binary.LittleEndian.AppendUint32([]byte(noteHeader), crc32.ChecksumIEEE(note))
}

// ReadNote returns nil if the note is missing or damaged.
func (f *File) ReadNote() []byte {
	dir, err := f.openDir()
	if err != nil {
		return nil
	}
	defer fsys.CloseQuietly(dir)
	file, err := dir.Open(f.name())
	if err != nil {
		return nil
	}
	defer fsys.CloseQuietly(file)
	stored, err := io.ReadAll(file)
	prefixSize := len(notePrefix(nil))
	if err != nil || len(stored) < prefixSize {
		return nil
	}
	note := stored[prefixSize:]
	if !bytes.HasPrefix(stored, notePrefix(note)) {
		return nil
	}
	return note
}

// WriteNote replaces the note. Failing to costs only time, so nothing is reported.
func (f *File) WriteNote(note []byte) {
	_ = f.replace(func(file io.Writer) error {
		_, err := file.Write(append(notePrefix(note), note...))
		return err
	})
}

// KeepNote marks the note as in use.
func (f *File) KeepNote() { f.keepAlive() }
