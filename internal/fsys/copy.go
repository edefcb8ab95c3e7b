package fsys

import (
	"bytes"
	"cmp"
	"errors"
	"io"
)

const (
	bufferSize = 256 << 10
	// chunkSize is the most that is copied between two looks at the Meter.
	chunkSize = 4 << 20
)

// Meter is told how many more bytes are done. Its error stops the work.
type Meter func(bytes int64) error

// Copier moves and compares bytes for one goroutine. It remembers what a pair
// of volumes cannot do.
type Copier struct {
	buffer []byte
	kernel kernelCopier
}

// Copy fills a new file from one that info describes: by a clone, else within
// the kernel, else through a buffer. Holes stay holes. It returns ErrChanged if
// the source is not of the size promised.
func (c *Copier) Copy(dst Writer, src io.Reader, info Info, meter Meter) error {
	if info.Size > 0 && c.kernel.clone(dst, src) {
		return meter(info.Size)
	}
	if seeker, ok := src.(io.ReadSeeker); ok && info.Sparse && findsHoles(seeker) {
		return c.copyAroundHoles(dst, seeker, info.Size, meter)
	}
	if err := c.copyRun(dst, src, info.Size, meter); err != nil || isNative(src) {
		return err
	}
	// An archive checks its checksum only when the end is read.
	switch _, err := io.ReadFull(src, c.scratch()[:1]); {
	case err == nil:
		return ErrChanged
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

func (c *Copier) copyRun(dst Writer, src io.Reader, length int64, meter Meter) error {
	for length > 0 {
		n, err := c.kernel.copyRange(dst, src, min(length, chunkSize))
		if errors.Is(err, errors.ErrUnsupported) {
			n, err = c.copyBuffer(dst, src, min(length, bufferSize))
		}
		if err == nil {
			err = meter(n)
		}
		if err != nil {
			return err
		}
		length -= n
	}
	return nil
}

func (c *Copier) copyBuffer(dst io.Writer, src io.Reader, length int64) (int64, error) {
	buffer := c.scratch()[:length]
	for filled := 0; filled < len(buffer); {
		n, err := src.Read(buffer[filled:])
		filled += n
		if errors.Is(err, io.EOF) && filled < len(buffer) {
			return 0, ErrChanged
		}
		// io.ReadFull would drop an error that comes with the last bytes.
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	_, err := dst.Write(buffer)
	return length, err
}

func (c *Copier) copyAroundHoles(dst Writer, src io.ReadSeeker, size int64, meter Meter) error {
	for at := int64(0); at < size; {
		start, end, err := nextData(src, at, size)
		if err == nil {
			err = meter(start - at)
		}
		if err == nil {
			_, err = dst.Seek(start, io.SeekStart)
		}
		if err == nil {
			err = c.copyRun(dst, src, end-start, meter)
		}
		if err != nil {
			return err
		}
		at = end
	}
	return dst.Truncate(size)
}

// Equal reports whether two streams of one size hold the same bytes. What
// cannot be read, or is stopped by the meter, is not equal.
func (c *Copier) Equal(a, b io.Reader, size int64, meter Meter) bool {
	const half = bufferSize / 2
	for size > 0 {
		n := min(size, half)
		left, right := c.scratch()[:n], c.scratch()[half:half+n]
		_, errA := io.ReadFull(a, left)
		_, errB := io.ReadFull(b, right)
		if errA != nil || errB != nil || !bytes.Equal(left, right) || meter(n) != nil {
			return false
		}
		size -= n
	}
	return true
}

// Drain reads a stream to its end, for the sake of its errors.
func (c *Copier) Drain(src io.Reader, meter Meter) error {
	for {
		n, err := src.Read(c.scratch())
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err = cmp.Or(err, meter(int64(n))); err != nil {
			return err
		}
	}
}

func (c *Copier) scratch() []byte {
	if c.buffer == nil {
		c.buffer = make([]byte, bufferSize)
	}
	return c.buffer
}
