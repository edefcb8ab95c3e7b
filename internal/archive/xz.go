package archive

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// This file walks the frame of an xz file without decompressing it. The decoder
// allocates whatever window a block asks for, up to 4 GiB, and takes a file that
// is cut between two blocks for complete.

var (
	errBadXZ    = errors.New("xz: invalid block")
	errXZFilter = &problem{cause: "it uses an xz filter other than LZMA2, such as BCJ, which cannot be read", advice: useAnotherTool}
)

// xzWalker reads an xz file. After an error it reads only zeros, which end every loop.
type xzWalker struct {
	input  *bufio.Reader
	offset int64
	err    error
}

// checkXZ fails if a file is cut short, or has a block that cannot be decompressed within the limits.
func checkXZ(input *bufio.Reader) error {
	w := &xzWalker{input: input}
	for w.err == nil {
		next, err := input.Peek(1)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case next[0] == 0: // Zeros may stand between streams.
			w.skip(4)
		default:
			w.stream()
		}
	}
	return noEOF(w.err)
}

func (w *xzWalker) stream() {
	const headerSize, footerSize, indexChecksumSize = 12, 12, 4
	checkKind := w.read(headerSize)[7] & 0x0f
	checkSize := 0
	if checkKind > 0 {
		checkSize = 4 << ((checkKind - 1) / 3)
	}
	// A block starts with the size of its header, and the index with a zero.
	for size := w.read(1)[0]; size != 0; size = w.read(1)[0] {
		w.blockHeader(size)
		w.chunks()
		w.align()
		w.skip(checkSize)
	}
	for records := w.number(); records > 0 && w.err == nil; records-- {
		w.number()
		w.number()
	}
	w.align()
	w.skip(indexChecksumSize + footerSize)
}

func (w *xzWalker) blockHeader(sizeByte byte) {
	const lzma2, hasPackedSize, hasUnpackedSize = 0x21, 0x40, 0x80
	header := append([]byte{sizeByte}, w.read(int(sizeByte)*4-1)...)
	checksum := binary.LittleEndian.Uint32(w.read(4))
	if crc32.ChecksumIEEE(header) != checksum {
		w.fail(errBadXZ)
		return
	}
	flags, filters := header[1], header[2:]
	for _, field := range []byte{hasPackedSize, hasUnpackedSize} {
		if flags&field != 0 {
			_, length := binary.Uvarint(filters)
			filters = filters[max(length, 0):]
		}
	}
	// A filter is its ID, the size of its properties and, for LZMA2, one byte for the window.
	switch {
	case len(filters) < 3:
		w.fail(errBadXZ)
	case filters[0] != lzma2:
		w.fail(errXZFilter)
	case xzWindow(filters[2]) > maxWindow:
		w.fail(errWindowTooLarge)
	}
}

func xzWindow(code byte) int64 {
	const largest = 40
	code = min(code, largest)
	return int64(2|code&1) << (code/2 + 11)
}

// chunks skips a block's LZMA2 data.
func (w *xzWalker) chunks() {
	const compressed, withProperties = 0x80, 0xc0
	for control := w.read(1)[0]; control != 0; control = w.read(1)[0] {
		if control >= compressed {
			w.skip(2) // The unpacked size.
		}
		size := int(binary.BigEndian.Uint16(w.read(2))) + 1
		if control >= withProperties {
			size++
		}
		w.skip(size)
	}
}

func (w *xzWalker) number() uint64 {
	var number uint64
	for shift := 0; ; shift += 7 {
		next := w.read(1)[0]
		number |= uint64(next&0x7f) << shift
		if next < 0x80 {
			return number
		}
	}
}

func (w *xzWalker) align() { w.skip(int(-w.offset & 3)) }

func (w *xzWalker) read(length int) []byte {
	data := make([]byte, length)
	if w.err == nil {
		_, w.err = io.ReadFull(w.input, data)
		w.offset += int64(length)
	}
	return data
}

func (w *xzWalker) skip(length int) {
	if w.err == nil {
		_, w.err = w.input.Discard(length)
		w.offset += int64(length)
	}
}

func (w *xzWalker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}
