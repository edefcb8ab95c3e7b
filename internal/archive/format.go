package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
)

// format is a kind of archive.
type format struct {
	// name completes "it is ...".
	name string
	// decompress is set for a compressed tar.
	decompress decompressor
}

var (
	zipFormat   = &format{name: "a zip"}
	tarFormat   = &format{name: "a tar"}
	gzipFormat  = &format{name: "compressed by gzip", decompress: gunzip}
	bzip2Format = &format{name: "compressed by bzip2", decompress: bunzip2}
	xzFormat    = &format{name: "compressed by xz", decompress: unxz}
	zstdFormat  = &format{name: "compressed by zstd", decompress: unzstd}
)

// signatures are the bytes with which the formats start.
var signatures = map[string]*format{
	"PK":               zipFormat,
	"\x1f\x8b":         gzipFormat,
	"BZh":              bzip2Format,
	"\xfd7zXZ\x00":     xzFormat,
	"\x28\xb5\x2f\xfd": zstdFormat,
	"\x50\x2a\x4d\x18": zstdFormat, // pzstd starts with a frame that is skipped.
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

func isTarHeader(block []byte) bool {
	_, err := tar.NewReader(bytes.NewReader(block)).Next()
	return len(block) == blockSize && !errors.Is(err, tar.ErrHeader)
}

func hasTarMagic(block []byte) bool {
	const magicOffset = 257
	return len(block) > magicOffset && bytes.HasPrefix(block[magicOffset:], []byte("ustar"))
}
