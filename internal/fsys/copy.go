package fsys

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"sync"
	"syscall"
)

const (
	bufferSize, smallBufferSize = 256 << 10, 32 << 10
	// chunkSize is the most that is copied between two looks at the Meter.
	chunkSize = 4 << 20
	// minRange is the length below which a read and a write are quicker than setting
	// up a copy within the kernel.
	minRange = 16 << 10
)

// Meter is told how many more bytes are done. Its error stops the work.
type Meter func(bytes int64) error

// KernelCopier is a Writer that may be able to do without our buffer.
type KernelCopier interface {
	// Clone shares the blocks of a source, and reports whether it could.
	Clone(src io.Reader) bool
	// CopyRange copies up to length bytes. It returns zero to leave them to the caller.
	CopyRange(src io.Reader, length int64) int64
}

// Copier moves and compares bytes for one goroutine. The zero Copier is ready for use.
type Copier struct{ buffer []byte }

// Buffers pass from one run to the next, since clearing a new one costs a small
// sync more than all its files.
var (
	smallBuffers = sync.Pool{New: func() any { return new([smallBufferSize]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}
)

// Release gives up the buffer. The Copier can be used again.
func (c *Copier) Release() {
	switch len(c.buffer) {
	case smallBufferSize:
		smallBuffers.Put((*[smallBufferSize]byte)(c.buffer))
	case bufferSize:
		largeBuffers.Put((*[bufferSize]byte)(c.buffer))
	}
	c.buffer = nil
}

// Copy fills a new file from one that info describes: by a clone, else within
// the kernel, else through a buffer. Holes stay holes. It reads to the end,
// whatever size was promised, and returns the size of the copy.
func (c *Copier) Copy(dst Writer, src io.Reader, info Info, meter Meter) (int64, error) {
	if kernel, ok := dst.(KernelCopier); ok && info.Size > 0 && kernel.Clone(src) {
		return info.Size, meter(info.Size)
	}
	seeker, canSeek := src.(io.ReadSeeker)
	if canSeek && info.Sparse && !info.SizeInDoubt() && findsHoles(seeker) {
		return info.Size, c.copyAroundHoles(dst, seeker, info.Size, meter)
	}
	var size int64
	var err error
	if !info.Sparse {
		size, err = copyInKernel(dst, src, info.Size, meter)
	}
	if err == nil { // An archive, too, checks its checksum only when the end is read.
		size, err = c.copyRest(dst, src, info, size, meter)
	}
	switch {
	case err != nil:
		return 0, err
	case size < info.Size && info.Changed.IsZero():
		return 0, ErrChanged // Without a ctime, only this tells of a stream that was cut short.
	case info.Sparse:
		return size, dst.Truncate(size) // It may end in a hole.
	}
	return size, nil
}

// copyInKernel copies up to length bytes, as far as that works and pays.
func copyInKernel(dst Writer, src io.Reader, length int64, meter Meter) (copied int64, err error) {
	kernel, canCopy := dst.(KernelCopier)
	for canCopy && length-copied >= minRange && err == nil {
		n := kernel.CopyRange(src, min(length-copied, chunkSize))
		copied += n
		canCopy = n > 0
		err = meter(n)
	}
	return copied, err
}

// copyRest goes on after so many bytes, up to the source's end, and returns the
// size of the copy. It does not chase a file that is growing.
func (c *Copier) copyRest(dst Writer, src io.Reader, info Info, copied int64, meter Meter) (_ int64, err error) {
	buffer := c.scratch(info.Size - copied + 1)
	for {
		n, readErr := src.Read(buffer)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return 0, readErr
		}
		switch {
		case n == 0:
		case copied+int64(n) > info.Size && hasChanged(src, info):
			err = ErrChanged
		case info.Sparse:
			err = writeLeavingHoles(dst, buffer[:n], copied)
		default:
			_, err = dst.Write(buffer[:n])
		}
		copied += int64(n)
		if err == nil {
			err = meter(int64(n))
		}
		if err != nil || readErr != nil {
			return copied, err
		}
	}
}

// hasChanged reports whether a file has been written since it was opened. A stream that is no file has not.
func hasChanged(src io.Reader, opened Info) bool {
	file, ok := src.(Reader)
	if !ok {
		return false
	}
	now, err := file.Info()
	return err != nil || !opened.SameVersion(now)
}

// fill reads until the buffer is full or the source ends. io.ReadFull would drop
// an error that comes with the last bytes, and hide a stream that was cut short.
func fill(buffer []byte, src io.Reader) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = src.Read(buffer[filled:])
		filled += n
	}
	if errors.Is(err, io.EOF) {
		return filled, nil
	}
	return filled, err
}

// Linux's SEEK_DATA and SEEK_HOLE.
const seekData, seekHole = 3, 4

// findsHoles reports whether a file can say where its holes are. Only Linux is
// asked: APFS and older FreeBSD have reported holes where there is data.
func findsHoles(file io.Seeker) bool {
	if runtime.GOOS != "linux" {
		return false
	}
	_, err := file.Seek(0, seekData)
	return err == nil || errors.Is(err, syscall.ENXIO)
}

// nextData finds the first run of data from an offset on, and seeks to it.
func nextData(file io.Seeker, from, size int64) (start, end int64, err error) {
	start, err = file.Seek(from, seekData)
	if errors.Is(err, syscall.ENXIO) { // Only a hole is left.
		return size, size, nil
	}
	if err == nil {
		end, err = file.Seek(start, seekHole)
	}
	switch {
	case errors.Is(err, syscall.ENXIO): // Only data is left.
		end = size
	case err != nil:
		return 0, 0, err
	case end <= start:
		return 0, 0, ErrChanged
	}
	_, err = file.Seek(start, io.SeekStart)
	return min(start, size), min(end, size), err
}

// copyAroundHoles copies only the runs of data that the source says it has.
func (c *Copier) copyAroundHoles(dst Writer, src io.ReadSeeker, size int64, meter Meter) error {
	for at := int64(0); at < size; {
		start, end, err := nextData(src, at, size)
		if err == nil {
			err = meter(start - at)
		}
		if err == nil {
			_, err = dst.Seek(start, io.SeekStart)
		}
		if err != nil {
			return err
		}
		copied, err := copyInKernel(dst, src, end-start, meter)
		if err == nil {
			copied, err = c.copyRest(dst, io.LimitReader(src, end-start-copied), Info{Size: end - start}, copied, meter)
		}
		if err != nil {
			return err
		}
		if copied < end-start {
			return ErrChanged
		}
		at = end
	}
	return dst.Truncate(size)
}

// Equal reports whether two streams hold the same bytes, to their ends. What
// cannot be read, or is stopped by the meter, is not equal.
func (c *Copier) Equal(a, b io.Reader, meter Meter) bool {
	// Only streams that fill the small buffer get the large one.
	for buffer := c.scratch(smallBufferSize); ; buffer = c.scratch(bufferSize) {
		half := len(buffer) / 2
		left, right := buffer[:half], buffer[half:]
		m, errB := fill(right, b)
		n, errA := fill(left[:min(m+1, half)], a)
		if errA != nil || errB != nil || !bytes.Equal(left[:n], right[:m]) {
			return false
		}
		if meter(int64(n)) != nil {
			return false
		}
		if n < half {
			return true
		}
	}
}

// Checksum returns the CRC-32 of a stream.
func (c *Copier) Checksum(src io.Reader, meter Meter) (sum uint32, err error) {
	buffer := c.scratch(smallBufferSize)
	for {
		n, err := fill(buffer, src)
		if err != nil {
			return 0, err
		}
		sum = crc32.Update(sum, crc32.IEEETable, buffer[:n])
		if err := meter(int64(n)); err != nil || n < len(buffer) {
			return sum, err
		}
	}
}

// SummingWriter keeps the Checksum of what is written, which must be a whole file from its start.
type SummingWriter struct {
	Writer
	Sum uint32
}

func (s *SummingWriter) Write(data []byte) (int, error) {
	n, err := s.Writer.Write(data)
	s.Sum = crc32.Update(s.Sum, crc32.IEEETable, data[:n])
	return n, err
}

// scratch returns a buffer for about so many bytes. It stays small for small files,
// since there may be dozens of workers.
func (c *Copier) scratch(wanted int64) []byte {
	switch {
	case wanted > smallBufferSize && len(c.buffer) < bufferSize:
		c.Release()
		c.buffer = largeBuffers.Get().(*[bufferSize]byte)[:]
	case c.buffer == nil:
		c.buffer = smallBuffers.Get().(*[smallBufferSize]byte)[:]
	}
	return c.buffer
}

// holeSize is the smallest run of zeros that is left as a hole: a block, on most volumes.
const holeSize = 4 << 10

// writeLeavingHoles writes data at an offset, and makes a hole of every block of zeros.
func writeLeavingHoles(dst Writer, data []byte, offset int64) (err error) {
	for len(data) > 0 && err == nil {
		length := min(holeSize-int(offset%holeSize), len(data))
		isHole := IsZero(data[:length])
		for length < len(data) && IsZero(data[length:min(length+holeSize, len(data))]) == isHole {
			length = min(length+holeSize, len(data))
		}
		if isHole {
			_, err = dst.Seek(int64(length), io.SeekCurrent)
		} else {
			_, err = dst.Write(data[:length])
		}
		data, offset = data[length:], offset+int64(length)
	}
	return err
}

// IsZero reports whether all bytes are zero.
func IsZero(data []byte) bool {
	return len(data) == 0 || (data[0] == 0 && bytes.Equal(data[1:], data[:len(data)-1]))
}
