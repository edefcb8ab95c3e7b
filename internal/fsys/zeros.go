package fsys

import (
	"bytes"
	"io"
)

// holeSize is the smallest run of zeros that is left as a hole: a block, on most volumes.
const holeSize = 4 << 10

// copyLeavingHoles copies a stream that cannot say where its holes are, such as a
// sparse entry of a tar. Every block of zeros becomes one.
func (c *Copier) copyLeavingHoles(dst Writer, src io.Reader, meter Meter) (size int64, err error) {
	for {
		n, err := fill(c.scratch(), src)
		if err != nil {
			return 0, err
		}
		if n == 0 {
			return size, dst.Truncate(size)
		}
		if err := writeLeavingHoles(dst, c.buffer[:n]); err != nil {
			return 0, err
		}
		size += int64(n)
		if err := meter(int64(n)); err != nil {
			return 0, err
		}
	}
}

func writeLeavingHoles(dst Writer, data []byte) (err error) {
	for len(data) > 0 && err == nil {
		length, isHole := firstRun(data)
		if isHole {
			_, err = dst.Seek(int64(length), io.SeekCurrent)
		} else {
			_, err = dst.Write(data[:length])
		}
		data = data[length:]
	}
	return err
}

// firstRun measures the leading blocks that are all zero, or that all are not.
func firstRun(data []byte) (length int, isHole bool) {
	isHole = startsWithHole(data)
	for length < len(data) && startsWithHole(data[length:]) == isHole {
		length = min(length+holeSize, len(data))
	}
	return length, isHole
}

func startsWithHole(data []byte) bool { return IsZero(data[:min(holeSize, len(data))]) }

// IsZero reports whether all bytes are zero.
func IsZero(data []byte) bool {
	return len(data) == 0 || (data[0] == 0 && bytes.Equal(data[1:], data[:len(data)-1]))
}
