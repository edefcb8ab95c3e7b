package archive

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file indexes a tar, and reads the content of its entries.

// blockSize is the unit of a tar: headers and contents are padded to it.
const blockSize = 512

// Types of entries that archive/tar has no names for.
const (
	typeGNUDumpDir = 'D'
	typeGNULabel   = 'V'
)

// indexTar reads a tar from its start to the end of its file. A compressed one
// needs no closing blocks, since the decompressor notices a cut.
func (a *Archive) indexTar(ctx context.Context, input io.Reader, isCompressed bool) error {
	stream := &tarStream{input: input, stoppable: work.Stoppable(ctx, input)}
	reader := tar.NewReader(stream)
	for headerOffset := int64(0); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			if isCompressed && stream.offset == headerOffset {
				return nil
			}
			return stream.checkEnd(headerOffset)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := a.addTarEntry(header, headerOffset, stream.offset); err != nil {
			return err
		}
		end := stream.offset + storedSize(header)
		if isSparse(header) {
			// Only reading the entry tells how much room it takes.
			if _, err := io.Copy(io.Discard, work.Stoppable(ctx, reader)); err != nil {
				return err
			}
			end = stream.offset
		}
		headerOffset = (end + blockSize - 1) / blockSize * blockSize
	}
}

// addTarEntry is given the offsets in the tar of the entry's first header, and of its content.
func (a *Archive) addTarEntry(header *tar.Header, headerOffset, contentOffset int64) error {
	added := &entry{perm: fs.FileMode(header.Mode).Perm(), modified: header.ModTime}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		added.kind, added.size, added.offset = fsys.File, header.Size, contentOffset
		if isSparse(header) {
			added.isSparse, added.offset = true, headerOffset
		}
		if strings.HasSuffix(header.Name, "/") {
			added.kind = fsys.Directory
		}
	case tar.TypeDir:
		added.kind = fsys.Directory
	case typeGNUDumpDir:
		added.kind = fsys.Directory
		if err := a.count(header.Size, 0); err != nil {
			return err
		}
	case tar.TypeSymlink:
		added.kind, added.target = fsys.Symlink, strings.Clone(header.Linkname)
	case tar.TypeLink:
		original := a.find(header.Linkname)
		if original == nil || original.kind == fsys.Directory {
			fault := fmt.Sprintf("is a hard link to %s, outside the files that come before it", report.Quote(header.Linkname))
			return badEntry(header.Name, fault, packAgain)
		}
		*added = *original
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		added.kind = fsys.Other
	case tar.TypeXGlobalHeader, typeGNULabel:
		return a.count(header.Size, 0)
	default:
		return badEntry(header.Name, fmt.Sprintf("has the tar type %q, which cannot be read", header.Typeflag), useAnotherTool)
	}
	const unixSticky = 0o1000
	if added.kind == fsys.Directory && header.Mode&unixSticky != 0 {
		added.perm |= fs.ModeSticky
	}
	return a.add(header.Name, added, lastWins)
}

// lastWins is tar's rule: that is how an archive is updated.
func lastWins(_, _ *entry) (bool, error) { return true, nil }

// storedSize returns how many bytes follow the header of an entry that is not sparse.
func storedSize(header *tar.Header) int64 {
	switch header.Typeflag {
	case tar.TypeDir, tar.TypeSymlink, tar.TypeLink, tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return 0
	}
	return header.Size
}

func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}

func openTarEntry(content io.ReaderAt, e *entry) (io.ReadCloser, error) {
	if !e.isSparse {
		return io.NopCloser(io.NewSectionReader(content, e.offset, e.size)), nil
	}
	// archive/tar keeps the map of the holes to itself, so it reads the header again.
	reader := tar.NewReader(io.NewSectionReader(content, e.offset, math.MaxInt64))
	if _, err := reader.Next(); err != nil && !errors.Is(err, tar.ErrInsecurePath) {
		return nil, err
	}
	return io.NopCloser(reader), nil
}

// tarStream notes what archive/tar does not tell: where in the tar it is, and
// whether it stopped at the end marker or merely ran out of input.
type tarStream struct {
	// stoppable reads input until the context ends.
	input, stoppable io.Reader
	offset           int64
	// zeros is how many of the bytes before offset are known to be zero.
	zeros int64
}

func (s *tarStream) Read(buffer []byte) (int, error) {
	n, err := s.stoppable.Read(buffer)
	s.offset += int64(n)
	if fsys.IsZero(buffer[:n]) {
		s.zeros += int64(n)
	} else {
		s.zeros = 0
	}
	return n, err
}

// Seek lets archive/tar skip the contents in a plain file. If it fails, they are read.
func (s *tarStream) Seek(offset int64, whence int) (int64, error) {
	seeker, canSeek := s.input.(io.Seeker)
	if !canSeek {
		return -1, errors.ErrUnsupported
	}
	var err error
	s.offset, err = seeker.Seek(offset, whence)
	return s.offset, err
}

// checkEnd makes sure that the last entry is followed by a block of zeros, and by
// nothing else. It also takes a decompressor to its final checksum.
func (s *tarStream) checkEnd(lastEntryEnd int64) error {
	hasMarker := s.offset-lastEntryEnd >= blockSize && s.zeros >= s.offset-lastEntryEnd
	if !hasMarker {
		return io.ErrUnexpectedEOF
	}
	return skipPadding(s)
}

// skipPadding reads to the end of a stream, in which only zeros may be left.
func skipPadding(input io.Reader) error {
	buffer := make([]byte, 16*blockSize)
	for skipped := 0; skipped <= maxPadding; {
		n, err := input.Read(buffer)
		switch {
		case !fsys.IsZero(buffer[:n]):
			return &problem{cause: "the archive goes on after its end, so it is damaged, or several were joined", advice: fetchAgain}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		skipped += n
	}
	return overLimit("its end is padded with more than the limit of %d MiB", maxPadding>>20)
}
