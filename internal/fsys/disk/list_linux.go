package disk

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"golang.org/x/sys/unix"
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
	for entry := range dirents(records) {
		count++
		length += len(entry.name)
	}
	if cap(entries)-len(entries) < count {
		entries = slices.Grow(entries, max(count, len(entries)))
	}
	var names strings.Builder
	names.Grow(length)
	for entry := range dirents(records) {
		if string(entry.name) == "." || string(entry.name) == ".." {
			continue
		}
		names.Write(entry.name)
		start := names.Len() - len(entry.name)
		entries = append(entries, fsys.Entry{Name: names.String()[start:], Type: typeOfMode(uint64(entry.kind) << 12)})
	}
	return entries
}

// dirent is a linux_dirent64 record.
type dirent struct {
	inode uint64
	kind  uint8
	name  []byte
}

func dirents(records []byte) iter.Seq[dirent] {
	const lengthAt, typeAt, nameAt = 16, 18, 19
	return func(yield func(dirent) bool) {
		for rest := records; len(rest) > 0; {
			record := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])]
			rest = rest[len(record):]
			name := record[nameAt:]
			name = name[:bytes.IndexByte(name, 0)]
			if !yield(dirent{inode: binary.NativeEndian.Uint64(record), kind: record[typeAt], name: name}) {
				return
			}
		}
	}
}
