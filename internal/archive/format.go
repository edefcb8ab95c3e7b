package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/treesync/treesync/internal/work"
)

// This file tells the formats apart, and decompresses a tar.

// format is a zip, a plain tar, or the compression of a tar.
type format struct {
	name string
	// decompress writes out all that a file holds, and verifies its checksums.
	decompress func(ctx context.Context, out io.Writer, file *io.SectionReader) error
}

var zipFormat, tarFormat = &format{name: "zip"}, &format{name: "tar"}

// signatures are the bytes with which the formats start.
var signatures = map[string]*format{
	"PK":               zipFormat,
	"\x1f\x8b":         {"gzip", gunzip},
	"BZh":              {"bzip2", bunzip2},
	"\xfd7zXZ\x00":     {"xz", unxz},
	"\x28\xb5\x2f\xfd": {"zstd", unzstd},
	"\x50\x2a\x4d\x18": {"zstd", unzstd}, // pzstd starts with a frame that is skipped.
}

const (
	useAnotherTool = "unpack it with another tool, and sync from the directory"
	knownFormats   = "a zip, or a tar that is plain or compressed by gzip, bzip2, xz or zstd"
)

// lookalikes are files that people take for archives, by how they start.
var lookalikes = map[string]*problem{
	"7z\xbc\xaf\x27\x1c":      {cause: "it is a 7z archive", advice: useAnotherTool},
	"Rar!":                    {cause: "it is a RAR archive", advice: useAnotherTool},
	"LZIP":                    {cause: "it is compressed by lzip", advice: useAnotherTool},
	"\x04\x22\x4d\x18":        {cause: "it is compressed by lz4", advice: useAnotherTool},
	"\x1f\x9d":                {cause: "it is compressed by compress (.Z)", advice: useAnotherTool},
	"<!DOCTYPE":               {cause: "it is a web page, and no archive", advice: fetchAgain},
	"<!doctype":               {cause: "it is a web page, and no archive", advice: fetchAgain},
	"<html":                   {cause: "it is a web page, and no archive", advice: fetchAgain},
	"version https://git-lfs": {cause: "it is a Git LFS pointer, and no archive", advice: "run git lfs pull"},
}

// detect tells the format from the file's first bytes.
func detect(file io.ReaderAt) (*format, error) {
	head, err := readAt(file, 0, blockSize)
	switch {
	case err != nil:
		return nil, err
	case len(head) == 0:
		return nil, &problem{cause: "the file is empty", advice: fetchAgain}
	case isTarHeader(head): // A tar starts with a name, which may look like any signature.
		return tarFormat, nil
	}
	for signature, format := range signatures {
		if bytes.HasPrefix(head, []byte(signature)) {
			return format, nil
		}
	}
	for signature, lookalike := range lookalikes {
		if bytes.HasPrefix(head, []byte(signature)) {
			return nil, lookalike
		}
	}
	if hasTarMagic(head) {
		return tarFormat, nil // It is damaged, and must not be taken for a zip that it holds.
	}
	return zipFormat, nil // A zip may follow anything, such as a script that runs it.
}

// isTarHeader reports whether a block is a header with the right checksum, or all zeros.
func isTarHeader(block []byte) bool {
	_, err := tar.NewReader(bytes.NewReader(block)).Next()
	return len(block) == blockSize && !errors.Is(err, tar.ErrHeader)
}

// hasTarMagic reports whether a block claims to be a tar's header.
func hasTarMagic(block []byte) bool {
	const magicOffset = 257
	return len(block) > magicOffset && bytes.HasPrefix(block[magicOffset:], []byte("ustar"))
}

// chunkSize is how much is read, or passed between goroutines, at a time.
const chunkSize = 256 << 10

// readCompressedTar indexes a tar while it spools it. Decompressing is most of
// the work, so it has a goroutine to itself.
func (a *Archive) readCompressedTar(ctx context.Context, file *io.SectionReader, format *format) error {
	ctx, cancel := context.WithCancel(ctx)
	pipeOut, pipeIn := io.Pipe()
	var decompressing sync.WaitGroup
	decompressing.Go(func() {
		chunks := bufio.NewWriterSize(pipeIn, chunkSize)
		err := format.decompress(ctx, chunks, file)
		if err == nil {
			err = chunks.Flush()
		}
		pipeIn.CloseWithError(noEOF(err))
	})
	defer func() {
		cancel()
		pipeOut.CloseWithError(context.Canceled)
		decompressing.Wait()
	}()

	spooled := a.newSpool()
	a.content = spooled
	stream := bufio.NewReaderSize(io.TeeReader(pipeOut, spooled), chunkSize)
	head, err := stream.Peek(blockSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !isTarHeader(head) && !hasTarMagic(head) {
		return &problem{cause: "it is compressed by " + format.name + ", but what it holds is no tar", advice: "give " + knownFormats}
	}
	return a.indexTar(ctx, stream, true)
}

func bufferedInput(ctx context.Context, file io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(work.Stoppable(ctx, file), chunkSize)
}

// gunzip reads one member after another. Zeros may follow the last, as bsdtar writes them to a pipe.
func gunzip(ctx context.Context, out io.Writer, file *io.SectionReader) error {
	input := bufferedInput(ctx, file)
	var member gzip.Reader
	for {
		if err := member.Reset(input); err != nil {
			return err
		}
		member.Multistream(false)
		if _, err := io.Copy(out, &member); err != nil {
			return err
		}
		next, _ := input.Peek(1) // skipPadding meets any error again.
		if len(next) == 0 || next[0] == 0 {
			return skipPadding(input)
		}
	}
}

// bunzip2 ignores what follows the last stream, as bzip2 does.
func bunzip2(ctx context.Context, out io.Writer, file *io.SectionReader) error {
	const trailingBytes = bzip2.StructuralError("bad magic value in continuation file")
	_, err := io.Copy(out, bzip2.NewReader(bufferedInput(ctx, file)))
	if errors.Is(err, trailingBytes) {
		return nil
	}
	return err
}

func unxz(ctx context.Context, out io.Writer, file *io.SectionReader) error {
	if err := checkXZFooter(file); err != nil {
		return err
	}
	reader, err := xz.ReaderConfig{DictCap: maxWindow}.NewReader(bufferedInput(ctx, file))
	if err != nil {
		return err
	}
	_, err = io.Copy(out, reader)
	if _, ok := errors.AsType[*lzma.ErrDictSize](err); ok {
		return errWindowTooLarge
	}
	if err != nil && err.Error() == "xz: unsupported filter count" { // This error has no type.
		return &problem{cause: "it uses an xz filter other than LZMA2, such as BCJ, which cannot be read", advice: useAnotherTool}
	}
	return err
}

// checkXZFooter fails unless the file ends with a stream's footer, and perhaps
// zeros. The decoder takes a file that is cut between two blocks for complete.
func checkXZFooter(file *io.SectionReader) error {
	const footerSize, longestTail = 12, 4 << 20
	length := min(file.Size(), longestTail)
	tail, err := readAt(file, file.Size()-length, int(length))
	if err != nil {
		return err
	}
	tail = bytes.TrimRight(tail, "\x00")
	if len(tail) < footerSize {
		return io.ErrUnexpectedEOF
	}
	footer := tail[len(tail)-footerSize:]
	checksum, fields, magic := footer[:4], footer[4:10], footer[10:]
	if string(magic) != "YZ" || binary.LittleEndian.Uint32(checksum) != crc32.ChecksumIEEE(fields) {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func unzstd(ctx context.Context, out io.Writer, file *io.SectionReader) error {
	reader, err := zstd.NewReader(bufferedInput(ctx, file), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
	if err != nil {
		return err
	}
	defer reader.Close()
	_, err = io.Copy(out, reader)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return errWindowTooLarge
	}
	return err
}
