package fsys_test

import (
	"bytes"
	"io"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/test/treetest"
)

// sink is a new file that can only be written to.
type sink struct {
	fsys.Writer
	content bytes.Buffer
}

func (s *sink) Write(data []byte) (int, error) { return s.content.Write(data) }

// growingFile gains a byte whenever it is read, so it has no end.
type growingFile struct {
	fsys.Reader
	size, offset int64
}

func (f *growingFile) Info() (fsys.Info, error) { return fsys.Info{Size: f.size}, nil }

func (f *growingFile) Read(buffer []byte) (int, error) {
	f.size++
	n := min(int64(len(buffer)), f.size-f.offset)
	f.offset += n
	return int(n), nil
}

func unmetered(int64) error { return nil }

func TestACopyDoesNotChaseAGrowingFile(t *testing.T) {
	for _, size := range []int64{0, 1, 20 << 10, 300 << 10} {
		var copier fsys.Copier
		file := &growingFile{size: size}
		_, err := copier.Copy(&sink{}, file, fsys.Info{Size: size}, unmetered)
		require.ErrorIs(t, err, fsys.ErrChanged)
		require.LessOrEqual(t, file.size-size, int64(3), "reads of a file of %d bytes", size)
	}
}

func TestACopyTakesAStreamInAnyPieces(t *testing.T) {
	for _, size := range []int{0, 1, 3000, 20 << 10, 300 << 10} {
		for _, inPieces := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			var copier fsys.Copier
			var got sink
			want := strings.Repeat("x", size)
			copied, err := copier.Copy(&got, inPieces(strings.NewReader(want)), fsys.Info{Size: int64(size)}, unmetered)
			require.NoError(t, err)
			require.EqualValues(t, size, copied)
			require.Equal(t, want, got.content.String())
		}
	}
}

// allData answers as macOS may for a file with no hole before its end.
type allData struct{ *strings.Reader }

func (f allData) Seek(offset int64, whence int) (int64, error) {
	const seekData, seekHole = 3, 4
	switch whence {
	case seekHole:
		return 0, syscall.ENXIO
	case seekData:
		whence = io.SeekStart
	}
	return f.Reader.Seek(offset, whence)
}

func TestASparseFileIsCopiedWhateverItSaysOfItsHoles(t *testing.T) {
	zeros := strings.Repeat("\x00", 1<<20)
	content := "head" + zeros + "middle" + zeros
	for name, src := range map[string]io.Reader{
		"no hole is found": allData{strings.NewReader(content)},
		"it cannot say":    strings.NewReader(content),
	} {
		box := treetest.New(t, treetest.Native)
		file, err := open(t, box, nil).Create("f", 0o644)
		require.NoError(t, err)
		info := fsys.Info{Size: int64(len(content)), Sparse: true}
		size, err := new(fsys.Copier).Copy(file, src, info, func(int64) error { return nil })
		require.NoError(t, err)
		require.NoError(t, file.Close())
		require.Equal(t, info.Size, size)
		require.Equal(t, content, box.Read("")["f"], name)
		if name == "it cannot say" && runtime.GOOS == "linux" {
			require.True(t, box.Info("f").Sparse)
		}
	}
}
