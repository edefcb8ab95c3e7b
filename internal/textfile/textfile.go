// Package textfile reads the small text files that people write by hand, in
// the encodings that their editors save.
package textfile

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const MaxSize = 1 << 20

var (
	ErrTooLarge = errors.New("larger than the limit of 1 MiB")
	ErrNotText  = errors.New("holds NUL bytes, so it is binary, or UTF-16 without a byte order mark")
)

// Read returns the text with LF for CRLF, as Decode gives it.
func Read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	data, err = Decode(data)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, ErrNotText
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}

// Decode turns text with a byte order mark into UTF-8 without one. Other bytes
// are kept, since file names may hold any.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}
