package record

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// A file is this header, the sorted hashes and their checksum, all little-endian.
// The header changes whenever a fingerprint comes to mean something else.
const header = "treesync record 2\n"

const (
	// lifetime is how long an unused record is kept.
	lifetime = 30 * 24 * time.Hour
	// touchInterval is how often a record that is in use gets a new time.
	touchInterval = 24 * time.Hour
	// casualSweep bounds the records that a run with nothing to write looks at,
	// so that many tasks do not each look at all the others'.
	casualSweep = 16
)

// ownName matches what a sweep may remove. The directory may hold other things too.
var ownName = regexp.MustCompile(`^([0-9a-f]{16}\.record|` + regexp.QuoteMeta(fsys.TempPrefix) + `.*\.record)$`)

// File is where a record is kept.
type File struct {
	FS fsys.Writable
	// Dir is the real path of the cache directory, which need not exist.
	Dir string
	// Key stands for the destination and its sources.
	Key Hash
}

type fileState uint8

const (
	missing fileState = iota
	unusable
	sound
)

func (f *File) name() string { return fmt.Sprintf("%016x.record", uint64(f.Key)) }

func (f *File) openDir() (fsys.WriteDir, error) {
	dir, err := f.FS.OpenRoot(f.Dir)
	if err != nil {
		return nil, err
	}
	return dir.(fsys.WriteDir), nil
}

// Exists reports whether there is such a file.
func (f *File) Exists() bool {
	info, err := f.FS.Stat(fsys.Join(f.Dir, f.name()))
	return err == nil && info.Type == fsys.File
}

func (f *File) read() ([]Hash, fileState) {
	dir, err := f.openDir()
	if err != nil {
		return nil, missing
	}
	defer fsys.CloseQuietly(dir)
	file, err := dir.Open(f.name())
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

func (f *File) write(entries []Hash) error {
	return f.replace(func(file io.Writer) error { return encode(file, entries) })
}

// replace writes the file whole, or leaves it as it is.
func (f *File) replace(write func(io.Writer) error) error {
	if err := f.FS.MkdirAll(f.Dir); err != nil {
		return err
	}
	dir, err := f.openDir()
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(dir)
	temp := fsys.TempName(0) + ".record"
	file, err := dir.Create(temp, 0o600)
	if err != nil {
		return err
	}
	if err = write(file); err != nil {
		fsys.CloseQuietly(file)
	} else {
		err = file.Finish(fsys.Meta{KeepPerm: true})
	}
	if err == nil {
		err = dir.Replace(temp, f.name())
	}
	if err != nil {
		_ = dir.Remove(temp) // Otherwise a sweep will.
		return err
	}
	f.sweep(dir, -1)
	return nil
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

// keepAlive marks the file as in use, and reports whether it is still there.
func (f *File) keepAlive() bool {
	dir, err := f.openDir()
	if err != nil {
		return false
	}
	defer fsys.CloseQuietly(dir)
	info, err := dir.Stat(f.name())
	if err != nil {
		return false
	}
	if time.Since(info.Modified) < touchInterval {
		f.sweep(dir, casualSweep)
		return true
	}
	_ = dir.Retouch(f.name(), fsys.Meta{KeepPerm: true, Modified: time.Now()}) // At worst it is swept.
	f.sweep(dir, -1)
	return true
}

// sweep removes the records that have long been unused. It looks at so many, or at all if negative.
func (f *File) sweep(dir fsys.WriteDir, most int) {
	entries, _ := dir.List() // What is not swept now will be later.
	if most >= 0 {
		entries = entries[:min(most, len(entries))]
	}
	for _, entry := range entries {
		if entry.Type != fsys.File || entry.Name == f.name() || !ownName.MatchString(entry.Name) {
			continue
		}
		info, err := dir.Stat(entry.Name)
		if err == nil && time.Since(info.Modified) > lifetime {
			_ = dir.Remove(entry.Name)
		}
	}
}
