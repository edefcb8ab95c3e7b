// Package textfile reads the small text files that people write by hand, in
// the encodings that their editors save.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds a task file or an ignore file, in bytes.
const MaxSize = 1 << 20

var (
	// ErrTooLarge reports a file over its limit.
	ErrTooLarge = errors.New("larger than the limit")
	// ErrNotText reports a file with NULs.
	ErrNotText = errors.New("holds NUL bytes, so it is binary, or UTF-16 without a byte order mark")
)

// Read decodes at most MaxSize bytes as Decode does, and puts LF for CRLF.
func Read(r io.Reader) ([]byte, error) {
	data, err := Decode(r, MaxSize)
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, ErrNotText
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), err
}

// Decode turns text with a byte order mark into UTF-8 without one. Other bytes
// are kept, since file names may hold any.
func Decode(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%w of %d MiB", ErrTooLarge, limit>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}
