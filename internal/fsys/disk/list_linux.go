package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

type direntBuffer [32 << 10]byte

var direntBuffers = sync.Pool{New: func() any { return new(direntBuffer) }}

func (d *nativeDir) List() ([]fsys.Entry, error) {
	if d.unlistable {
		return nil, unix.EACCES
	}
	if d.fs.posixOnly {
		return d.posixList()
	}
	if d.listed {
		if _, err := unix.Seek(d.fd, 0, io.SeekStart); err != nil {
			return nil, err
		}
	}
	d.listed = true
	buffer := direntBuffers.Get().(*direntBuffer)
	defer direntBuffers.Put(buffer)
	var entries []fsys.Entry
	for {
		n, err := retry(func() (int, error) { return unix.Getdents(d.fd, buffer[:]) })
		if err != nil {
			return nil, err
		}
		if n == 0 {
			return d.fillTypes(entries)
		}
		entries = appendDirents(entries, buffer[:n])
	}
}

// appendDirents cuts all the names from one string, so a listing costs two allocations.
func appendDirents(entries []fsys.Entry, records []byte) []fsys.Entry {
	count, length := 0, 0
	for name := range dirents(records) {
		count++
		length += len(name)
	}
	if cap(entries)-len(entries) < count {
		entries = slices.Grow(entries, max(count, len(entries)))
	}
	var names strings.Builder
	names.Grow(length)
	for name, direntType := range dirents(records) {
		names.Write(name)
		start := names.Len() - len(name)
		entries = append(entries, fsys.Entry{Name: names.String()[start:], Type: typeOfMode(uint64(direntType) << 12)})
	}
	return entries
}

// dirents yields the name and type in each linux_dirent64 record.
func dirents(records []byte) iter.Seq2[[]byte, uint8] {
	const lengthAt, typeAt, nameAt = 16, 18, 19
	return func(yield func([]byte, uint8) bool) {
		for rest := records; len(rest) > 0; {
			record := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])]
			rest = rest[len(record):]
			name := record[nameAt:]
			name = name[:bytes.IndexByte(name, 0)]
			if string(name) == "." || string(name) == ".." {
				continue
			}
			if !yield(name, record[typeAt]) {
				return
			}
		}
	}
}

// fillTypes asks for the types that a volume's listing leaves unknown.
func (d *nativeDir) fillTypes(entries []fsys.Entry) ([]fsys.Entry, error) {
	for i, entry := range entries {
		if entry.Type == fsys.Missing {
			info, err := d.Stat(entry.Name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			entries[i].Type = info.Type
		}
	}
	return slices.DeleteFunc(entries, func(e fsys.Entry) bool { return e.Type == fsys.Missing }), nil
}
