package pack

import (
	"archive/zip"
	"bytes"
	"io"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
)

// afterZeros is a file that starts with so many zeros.
type afterZeros struct {
	zeros int64
	rest  []byte
}

func (f afterZeros) ReadAt(buffer []byte, offset int64) (int, error) {
	n := int(min(max(f.zeros-offset, 0), int64(len(buffer))))
	clear(buffer[:n])
	if n == len(buffer) {
		return n, nil
	}
	more, err := bytes.NewReader(f.rest).ReadAt(buffer[n:], offset+int64(n)-f.zeros)
	return n + more, err
}

// openFile is an fsys.Reader that can seek.
type openFile struct {
	*io.SectionReader
	io.Closer
}

func (openFile) Info() (fsys.Info, error) { return fsys.Info{}, nil }

func TestZip64HeadersAreReadBack(t *testing.T) {
	type numbers struct{ size, storedSize, offset int64 }
	const directoryStart = 20 << 30
	want := []numbers{{overflow32 - 1, 5, 0}, {overflow32, 5, 100}, {7, overflow32 + 1, 200}, {7, 5, overflow32}, {9 << 30, 8 << 30, 10 << 30}}
	z := &zipWriter{settings: &Settings{}}
	var directory []byte
	for _, n := range want {
		e := &entry{dir: newDirectory(""), base: "f", kind: fsys.File, size: n.size, modified: defaultDate, data: zipData{size: n.storedSize}}
		directory = z.appendCentralHeader(directory, placedEntry{e, n.offset})
	}
	file := afterZeros{directoryStart, appendEnd(directory, len(want), directoryStart, directoryStart+int64(len(directory)))}
	size := directoryStart + int64(len(file.rest))

	reader, err := zip.NewReader(file, size)
	require.NoError(t, err)
	for i, n := range want {
		require.Equal(t, []int64{n.size, n.storedSize}, []int64{int64(reader.File[i].UncompressedSize64), int64(reader.File[i].CompressedSize64)})
	}

	var got []numbers
	old := &oldArchive{info: fsys.Info{Size: size}, file: openFile{SectionReader: io.NewSectionReader(file, 0, size)}}
	require.NoError(t, old.scan(t.Context(), option.PackZip, func(e *oldEntry) error {
		got = append(got, numbers{e.size, e.data.size, e.data.oldOffset})
		return nil
	}))
	require.Equal(t, want, got)
}

func TestAnEntryStaysSmall(t *testing.T) {
	require.LessOrEqual(t, unsafe.Sizeof(entry{}), uintptr(96))
}
