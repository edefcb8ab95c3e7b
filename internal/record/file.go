package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"regexp"
	"time"
	"unsafe"

	"github.com/treesync/treesync/internal/fsys"
)

// A file of the cache is this header, a checksum and the content: a record's sorted
// hashes, or a note. The header changes whenever either comes to mean something else.
const header = "treesync record 4\n"

const (
	lifetime      = 30 * 24 * time.Hour
	touchInterval = 24 * time.Hour
	// sweepSample bounds the files in use that one sweep looks at, so that many
	// tasks do not each look at all the others'.
	sweepSample = 16
	// maxFileSize keeps a damaged file from filling the memory.
	maxFileSize = 1 << 30
)

// ownName matches what a sweep may remove. The directory may hold other things too.
var ownName = regexp.MustCompile(`^([0-9a-f]{16}|` + regexp.QuoteMeta(fsys.TempPrefix) + `.*)\.record$`)

// File is where a record is kept, or a note: bytes that another package wants to
// remember. No failure to use it is reported, since it is only a cache.
type File struct {
	FS fsys.Writable
	// Dir is the real path of the cache directory, which need not exist.
	Dir string
	Key Hash
}

func (f *File) name() string { return fmt.Sprintf("%016x.record", uint64(f.Key)) }

func (f *File) inDir(use func(fsys.WriteDir)) {
	if dir, err := fsys.OpenToWrite(f.FS, f.Dir); err == nil {
		defer fsys.CloseQuietly(dir)
		use(dir)
	}
}

func (f *File) Exists() bool {
	info, err := f.FS.Stat(fsys.Join(f.Dir, f.name()))
	return err == nil && info.Type == fsys.File
}

// ReadNote returns nil if the note is missing or damaged.
func (f *File) ReadNote() []byte { return read[byte](f) }

func (f *File) WriteNote(note []byte) { _ = f.write(note) }

func (f *File) Remove() {
	f.inDir(func(dir fsys.WriteDir) { _ = dir.Remove(f.name()) })
}

// bytesOf returns the memory of a slice. A large record is most of a run's memory,
// so it is read and written with no second copy.
func bytesOf[T byte | Hash](items []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(items))), len(items)*int(unsafe.Sizeof(items[0])))
}

func prefixOf(content []byte) []byte {
	return binary.NativeEndian.AppendUint32([]byte(header), crc32.ChecksumIEEE(content))
}

// read returns nil if the file is missing or damaged.
func read[T byte | Hash](f *File) (content []T) {
	f.inDir(func(dir fsys.WriteDir) {
		file, err := dir.Open(f.name())
		if err != nil {
			return
		}
		defer fsys.CloseQuietly(file)
		prefix := prefixOf(nil)
		info, err := file.Info()
		size := info.Size - int64(len(prefix))
		if err != nil || size < 0 || size > maxFileSize {
			return
		}
		items := make([]T, size/int64(unsafe.Sizeof(content[0])))
		_, prefixErr := io.ReadFull(file, prefix)
		_, contentErr := io.ReadFull(file, bytesOf(items))
		if prefixErr == nil && contentErr == nil && bytes.Equal(prefix, prefixOf(bytesOf(items))) {
			content = items
		}
	})
	return content
}

func (f *File) write(content []byte) error {
	if err := f.FS.MkdirAll(f.Dir, 0o777); err != nil {
		return err
	}
	err := fs.ErrNotExist
	f.inDir(func(dir fsys.WriteDir) {
		temp := fsys.TempName(0) + ".record"
		meta := fsys.Meta{Perm: 0o600, KeepPerm: true}
		err = fsys.WriteFile(dir, temp, &meta, func(file fsys.Writer) error {
			_, prefixErr := file.Write(prefixOf(content))
			_, contentErr := file.Write(content)
			return cmp.Or(prefixErr, contentErr)
		})
		if err == nil {
			err = dir.Replace(temp, f.name())
		}
		if err != nil {
			_ = dir.Remove(temp) // Otherwise a sweep will.
		}
		sweep(dir)
	})
	return err
}

// KeepAlive marks the file as in use, and reports whether it is still there.
func (f *File) KeepAlive() (exists bool) {
	f.inDir(func(dir fsys.WriteDir) {
		info, err := dir.Stat(f.name())
		exists = err == nil
		if exists && time.Since(info.Modified) > touchInterval {
			_ = dir.Retouch(f.name(), fsys.Meta{KeepPerm: true, Modified: time.Now()}) // At worst it is swept.
		}
		sweep(dir)
	})
	return exists
}

// sweep removes files that have long been unused. What it does not come to, a later one will.
func sweep(dir fsys.WriteDir) {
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
