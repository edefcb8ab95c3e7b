package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"time"
	"unsafe"

	"github.com/treesync/treesync/internal/fsys"
)

// A note is this signature, a checksum, and the content.
const noteSignature = "treesync note 1\n"

const (
	// lifetime is how long an unused file is kept, and touchInterval how often one in use is marked so.
	lifetime      = 100 * 24 * time.Hour
	touchInterval = 24 * time.Hour
	// sweepSample bounds the files in use that one sweep looks at, so that many
	// tasks do not each look at all the others'.
	sweepSample = 16
	// maxFileSize keeps a damaged file from filling the memory.
	maxFileSize = 1 << 30
)

// ownName matches what a sweep may remove. The directory may hold other things too.
var ownName = regexp.MustCompile(`^([0-9a-f]{16}|` + regexp.QuoteMeta(fsys.TempPrefix) + `.*)\.record$`)

// File is a file of the cache, which holds a record or a note: bytes that another package
// wants to remember. No failure to use it is reported, since it is only a cache.
type File struct {
	// FS is the disk.
	FS fsys.Writable
	// Dir is the real path of the cache directory, which need not exist.
	Dir string
	Key Hash
}

func (f *File) name() string { return fmt.Sprintf("%016x.record", uint64(f.Key)) }

func (f *File) path() string { return filepath.Join(f.Dir, f.name()) }

// ReadNote returns nil if the note is missing or damaged.
func (f *File) ReadNote() []byte {
	file, err := os.Open(f.path())
	if err != nil {
		return nil
	}
	defer fsys.CloseQuietly(file)
	prefixSize := int64(len(notePrefix(nil)))
	info, err := file.Stat()
	if err != nil || info.Size() < prefixSize || info.Size() > maxFileSize {
		return nil
	}
	text := make([]byte, info.Size())
	if _, err := io.ReadFull(file, text); err != nil {
		return nil
	}
	note := text[prefixSize:]
	if !bytes.HasPrefix(text, notePrefix(note)) {
		return nil
	}
	f.markUsed(info)
	return note
}

// WriteNote replaces the note. If it cannot, it removes the old one, which is no longer true.
func (f *File) WriteNote(note []byte) {
	if f.write(notePrefix(note), note) != nil {
		f.Remove()
	}
}

// Remove removes the file, if it can.
func (f *File) Remove() { _ = os.Remove(f.path()) }

func notePrefix(note []byte) []byte {
	return binary.NativeEndian.AppendUint32([]byte(noteSignature), crc32.ChecksumIEEE(note))
}

// bytesOf returns the memory of some entries. A large record is most of a run's memory,
// so it is read and written with no second copy.
func bytesOf(entries []entry) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(entries))), len(entries)*entrySize)
}

// write replaces the file whole.
func (f *File) write(header, content []byte) error {
	if err := f.FS.MkdirAll(f.Dir, 0o777); err != nil {
		return err
	}
	dir, err := fsys.OpenToWrite(f.FS, f.Dir)
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(dir)
	temp := fsys.TempName(0) + ".record"
	meta := fsys.Meta{Perm: 0o600, KeepPerm: true}
	err = fsys.WriteFile(dir, temp, &meta, func(file fsys.Writer) error {
		_, headerErr := file.Write(header)
		_, contentErr := file.Write(content)
		return cmp.Or(headerErr, contentErr)
	})
	if err == nil {
		err = dir.Replace(temp, f.name())
	}
	if err != nil {
		_ = dir.Remove(temp) // Otherwise a sweep will.
	}
	return err
}

// markUsed keeps a sweep from removing the file, which info describes.
func (f *File) markUsed(info os.FileInfo) {
	if time.Since(info.ModTime()) > touchInterval {
		_ = os.Chtimes(f.path(), time.Time{}, time.Now()) // At worst it is swept.
	}
}

// sweep removes the cache's files that have long been unused. What it does not come to, a later one will.
func (f *File) sweep() {
	dir, err := fsys.OpenToWrite(f.FS, f.Dir)
	if err != nil {
		return
	}
	defer fsys.CloseQuietly(dir)
	entries, _ := dir.List()
	inUse := 0
	for _, i := range rand.Perm(len(entries)) {
		name := entries[i].Name
		if inUse == sweepSample {
			return
		}
		if entries[i].Type != fsys.File || !ownName.MatchString(name) {
			continue
		}
		info, err := dir.Stat(name)
		if err == nil && time.Since(info.Modified) > lifetime {
			_ = dir.Remove(name)
		} else {
			inUse++
		}
	}
}
