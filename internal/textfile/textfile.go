// Package textfile reads the small text files that people write by hand, in
// the encodings that their editors save.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// MaxSize bounds a task file or an ignore file, in bytes.
const MaxSize = 1 << 20

// ErrTooLarge reports a file over MaxSize.
var ErrTooLarge = errors.New("larger than the limit of 1 MiB")

// Read returns the text as UTF-8 with LF line ends and no byte order mark.
// Bytes that are not UTF-8 are kept, since file names may hold them.
func Read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	if order, ok := utf16Order(data); ok {
		if data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err != nil {
			return nil, fmt.Errorf("reading as UTF-16: %w", err)
		}
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if !bytes.ContainsRune(data, '\n') {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	return data, nil
}

// utf16Order recognises UTF-16 by its mark, or by the NUL in a first ASCII character.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.BigEndian, false
}
