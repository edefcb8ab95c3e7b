package pack

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/treesync/treesync/internal/archive"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/work"
)

// This file reads the old zip: its central directory, and the data of its entries.
// The offsets of the fields are those of APPNOTE.TXT, section 4.3.

var errBadZip = errors.New("it is no zip, or is damaged")

func (o *oldArchive) scanZip(ctx context.Context, visit func(*oldEntry) error) error {
	end, err := archive.FindZipEnd(o.from(0))
	if err != nil || end == nil {
		return errBadZip
	}
	// The buffer holds the longest header: three parts of up to 64 KiB follow the fixed one.
	directory := bufio.NewReaderSize(work.Stoppable(ctx, o.from(int64(end.DirectoryOffset))), 256<<10)
	var old oldEntry
	for range end.Entries {
		header, err := directory.Peek(centralSize)
		if err != nil || !bytes.HasPrefix(header, []byte(centralSignature)) {
			return errBadZip
		}
		nameEnd := centralSize + int(little.Uint16(header[28:]))
		extraEnd := nameEnd + int(little.Uint16(header[30:]))
		header, err = directory.Peek(extraEnd + int(little.Uint16(header[32:])))
		if err != nil {
			return errBadZip
		}
		old = parseCentralHeader(header, string(header[centralSize:nameEnd]))
		old.addExtraFields(header[nameEnd:extraEnd])
		if err := visit(&old); err != nil {
			return err
		}
		_, _ = directory.Discard(len(header)) // It is in the buffer.
	}
	return nil
}

func parseCentralHeader(header []byte, name string) oldEntry {
	mode := little.Uint32(header[38:]) >> 16
	old := oldEntry{
		name:     name,
		kind:     fsys.File,
		perm:     unixPerm(mode & unixPermMask),
		modified: archive.DOSTime(little.Uint16(header[14:]), little.Uint16(header[12:]), time.UTC).Unix(),
		size:     int64(little.Uint32(header[24:])),
		data: zipData{
			oldOffset:     int64(little.Uint32(header[42:])),
			size:          int64(little.Uint32(header[20:])),
			crc:           little.Uint32(header[16:]),
			isDeflated:    little.Uint16(header[10:]) == methodDeflate,
			hasDescriptor: little.Uint16(header[8:])&flagDescriptor != 0,
		},
	}
	if strings.HasSuffix(name, "/") {
		old.kind = fsys.Directory
	} else if mode&unixTypeMask == unixTypes[fsys.Symlink] {
		old.kind = fsys.Symlink
	}
	return old
}

// addExtraFields takes in the fields that this package writes.
func (old *oldEntry) addExtraFields(extra []byte) {
	for len(extra) >= 4 {
		id, end := little.Uint16(extra), min(4+int(little.Uint16(extra[2:])), len(extra))
		field := extra[4:end]
		extra = extra[end:]
		switch {
		case id == fieldZip64:
			old.addZip64Field(field)
		case id == fieldTimestamp && len(field) >= 5:
			old.modified = int64(little.Uint32(field[1:]))
		case id == fieldOwner && len(field) == 11:
			old.user, old.group = little.Uint32(field[2:]), little.Uint32(field[7:])
		}
	}
}

func (old *oldEntry) addZip64Field(field []byte) {
	for _, number := range [...]*int64{&old.size, &old.data.size, &old.data.oldOffset} {
		if *number == overflow32 && len(field) >= 8 {
			*number = int64(little.Uint64(field))
			field = field[8:]
		}
	}
}

// skipLocalHeader reads on to an entry's data, and returns how many bytes that took.
func skipLocalHeader(input *bufio.Reader) (int, error) {
	header, err := input.Peek(localSize)
	if err != nil || !bytes.HasPrefix(header, []byte(localSignature)) {
		return 0, errBadZip
	}
	return input.Discard(localSize + int(little.Uint16(header[26:])) + int(little.Uint16(header[28:])))
}

// zipContentReader reads the contents of a zip's entries, one after another. Its
// buffers cost more to make than a small entry does to read.
type zipContentReader struct {
	input    *bufio.Reader
	inflater io.Reader
}

func newZipContentReader() *zipContentReader {
	input := bufio.NewReaderSize(nil, 64<<10)
	return &zipContentReader{input: input, inflater: flate.NewReader(input)}
}

// open returns an entry's content. An entry that is encrypted, or compressed in another
// way, is read as if it were stored, and so differs from any source.
func (r *zipContentReader) open(old *oldArchive, data zipData) (io.Reader, error) {
	// A first read that ends near the entry's end spares a small one a full buffer.
	const usualHeader = 1 << 10
	length := usualHeader + data.size
	r.input.Reset(io.MultiReader(io.LimitReader(old.from(data.oldOffset), length), old.from(data.oldOffset+length)))
	if _, err := skipLocalHeader(r.input); err != nil {
		return nil, err
	}
	if !data.isDeflated {
		return io.LimitReader(r.input, data.size), nil
	}
	return r.inflater, r.inflater.(flate.Resetter).Reset(r.input, nil)
}

// zipCarrier copies the data of entries out of the old zip. They mostly lie in the order in
// which they are asked for, so it reads through one buffer.
type zipCarrier struct {
	ctx   context.Context
	old   *oldArchive
	input *bufio.Reader
	// offset is that of the next byte of input, or negative if input has not been placed yet.
	offset int64
	// dropped is the offset up to which the system has been told to stop caching the file.
	dropped int64
}

func newZipCarrier(ctx context.Context, old *oldArchive) *zipCarrier {
	return &zipCarrier{ctx: ctx, old: old, input: bufio.NewReaderSize(nil, outputBuffer), offset: -1}
}

// copyData returns errOldChanged if the data cannot be read, and else the error of out.
func (c *zipCarrier) copyData(out io.Writer, e *entry) error {
	c.moveTo(e.data.oldOffset)
	headerSize, err := skipLocalHeader(c.input)
	if err != nil {
		return errOldChanged
	}
	c.offset += int64(headerSize)
	for left := e.data.size; left > 0; {
		if _, err := c.input.Peek(1); err != nil {
			return errOldChanged
		}
		data, _ := c.input.Peek(int(min(left, int64(c.input.Buffered())))) // They are in the buffer.
		if _, err := out.Write(data); err != nil {
			return err
		}
		_, _ = c.input.Discard(len(data))
		left -= int64(len(data))
		c.offset += int64(len(data))
		c.dropCached()
	}
	return nil
}

// dropCached frees the cache of what has been carried over. The old archive is about to
// go to the trash, where it would otherwise take as much memory as the new one.
func (c *zipCarrier) dropCached() {
	const step = 4 << 20
	if end := c.offset / step * step; end > c.dropped {
		fsys.DropCached(c.old.file, c.dropped, end-c.dropped)
		c.dropped = end
	}
}

func (c *zipCarrier) moveTo(offset int64) {
	gap := offset - c.offset
	if c.offset >= 0 && gap >= 0 && gap <= int64(c.input.Buffered()) {
		_, _ = c.input.Discard(int(gap)) // It is in the buffer.
	} else {
		c.input.Reset(work.Stoppable(c.ctx, c.old.from(offset)))
	}
	c.offset = offset
}
