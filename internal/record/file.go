package record

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// A record's file is this header, the sorted hashes and their checksum, all little-endian.
// The header changes whenever a fingerprint comes to mean something else.
const header = "treesync record 3\n"

// A note is bytes that another package wants to remember. Its file lies beside the
// records, and is this header, the bytes' checksum and the bytes.
const noteHeader = "treesync note 1\n"

const (
	// lifetime is how long an unused file is kept.
	lifetime = 30 * 24 * time.Hour
	// touchInterval is how often a file that is in use gets a new time.
	touchInterval = 24 * time.Hour
	// sweepSample bounds the files in use that one sweep looks at, so that many
	// tasks do not each look at all the others'.
	sweepSample = 16
	// maxSiblings is how many of the latest other records of a destination are asked about a copy.
	maxSiblings = 8
)

// ownName matches what a sweep may remove. The directory may hold other things too.
var ownName = regexp.MustCompile(`^([0-9a-f]{16}(-[0-9a-f]{16})?|` + regexp.QuoteMeta(fsys.TempPrefix) + `.*)\.record$`)

// File is where a record or a note is kept. No failure to use it is reported, since it is only a cache.
type File struct {
	FS fsys.Writable
	// Dir is the real path of the cache directory, which need not exist.
	Dir string
	// Dest stands for a record's destination, and Key for its sources. A note has only a Key.
	Dest, Key Hash
}

type fileState uint8

const (
	missing fileState = iota
	unusable
	sound
)

func (f *File) prefix() string { return fmt.Sprintf("%016x-", uint64(f.Dest)) }
func (f *File) name() string   { return fmt.Sprintf("%s%016x.record", f.prefix(), uint64(f.Key)) }

// inDir calls use with the cache directory, if that can be opened.
func (f *File) inDir(use func(fsys.WriteDir)) {
	if dir, err := f.FS.OpenRoot(f.Dir); err == nil {
		defer fsys.CloseQuietly(dir)
		use(dir.(fsys.WriteDir))
	}
}

// Exists reports whether there is such a file.
func (f *File) Exists() bool {
	info, err := f.FS.Stat(fsys.Join(f.Dir, f.name()))
	return err == nil && info.Type == fsys.File
}

func (f *File) read() (entries []Hash, state fileState) {
	f.inDir(func(dir fsys.WriteDir) { entries, state = readRecord(dir, f.name()) })
	return entries, state
}

// readSiblings returns the latest other records of the destination. The file may be nil.
func (f *File) readSiblings() (siblings []*set) {
	if f == nil {
		return nil
	}
	f.inDir(func(dir fsys.WriteDir) {
		entries, _ := dir.List()
		written := map[string]time.Time{}
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name, f.prefix()) && entry.Name != f.name() {
				info, _ := dir.Stat(entry.Name)
				written[entry.Name] = info.Modified
			}
		}
		names := slices.SortedFunc(maps.Keys(written), func(a, b string) int { return written[b].Compare(written[a]) })
		for _, name := range names[:min(len(names), maxSiblings)] {
			sorted, _ := readRecord(dir, name)
			siblings = append(siblings, newSet(sorted))
		}
	})
	return siblings
}

func readRecord(dir fsys.Dir, name string) ([]Hash, fileState) {
	file, err := dir.Open(name)
	if fsys.Absent(err) {
		return nil, missing
	}
	if err != nil {
		return nil, unusable
	}
	defer fsys.CloseQuietly(file)
	info, err := file.Info()
	if err != nil || info.Type != fsys.File {
		return nil, unusable
	}
	return decode(file, info.Size)
}

func decode(file io.Reader, size int64) ([]Hash, fileState) {
	buffer := make([]byte, 32<<10)
	size -= int64(len(header))
	if size < 8 || size%8 != 0 || size/8 > 2*maxEntries {
		return nil, unusable
	}
	if _, err := io.ReadFull(file, buffer[:len(header)]); err != nil || string(buffer[:len(header)]) != header {
		return nil, unusable
	}
	words := make([]Hash, 0, size/8)
	for size > 0 {
		chunk := buffer[:min(size, int64(len(buffer)))]
		if _, err := io.ReadFull(file, chunk); err != nil {
			return nil, unusable
		}
		for i := 0; i < len(chunk); i += 8 {
			words = append(words, Hash(binary.LittleEndian.Uint64(chunk[i:])))
		}
		size -= int64(len(chunk))
	}
	entries, stored := words[:len(words)-1], words[len(words)-1]
	if stored != checksum(entries) || !slices.IsSorted(entries) {
		return nil, unusable
	}
	return entries, sound
}

func checksum(entries []Hash) Hash {
	var sum Hash
	for _, entry := range entries {
		sum += entry
	}
	return sum.Number(uint64(len(entries)))
}

func encode(file io.Writer, entries []Hash) error {
	out := bufio.NewWriterSize(file, 64<<10)
	put := func(word Hash) {
		_, _ = out.Write(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), uint64(word)))
	}
	_, _ = out.WriteString(header) // Flush reports the errors.
	for _, entry := range entries {
		put(entry)
	}
	put(checksum(entries))
	return out.Flush()
}

func (f *File) write(entries []Hash) error {
	return f.replace(func(file io.Writer) error { return encode(file, entries) })
}

// replace writes the file whole, or leaves it as it is.
func (f *File) replace(write func(io.Writer) error) error {
	if err := f.FS.MkdirAll(f.Dir, 0o777); err != nil {
		return err
	}
	err := fs.ErrNotExist
	f.inDir(func(dir fsys.WriteDir) {
		temp := fsys.TempName(0) + ".record"
		meta := fsys.Meta{Perm: 0o600, KeepPerm: true}
		err = fsys.WriteFile(dir, temp, &meta, func(file fsys.Writer) error { return write(file) })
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

func notePrefix(note []byte) []byte {
	return binary.LittleEndian.AppendUint32([]byte(noteHeader), crc32.ChecksumIEEE(note))
}

// ReadNote returns nil if the note is missing or damaged.
func (f *File) ReadNote() []byte {
	var stored []byte
	f.inDir(func(dir fsys.WriteDir) {
		if file, err := dir.Open(f.name()); err == nil {
			defer fsys.CloseQuietly(file)
			stored, _ = io.ReadAll(file) // The checksum tells.
		}
	})
	note := stored[min(len(stored), len(notePrefix(nil))):]
	if !bytes.HasPrefix(stored, notePrefix(note)) {
		return nil
	}
	return note
}

// WriteNote replaces the note.
func (f *File) WriteNote(note []byte) {
	_ = f.replace(func(file io.Writer) error {
		_, err := file.Write(append(notePrefix(note), note...))
		return err
	})
}

// Remove removes the file.
func (f *File) Remove() {
	f.inDir(func(dir fsys.WriteDir) { _ = dir.Remove(f.name()) })
}
