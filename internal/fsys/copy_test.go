package fsys_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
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
