package textfile_test

import (
	"io/fs"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/textfile"
)

func TestRead(t *testing.T) {
	for name, test := range map[string]struct{ saved, want string }{
		"empty":                 {"", ""},
		"one byte":              {"a", "a"},
		"UTF-8":                 {"aé\nb\n", "aé\nb\n"},
		"BOM":                   {"\xef\xbb\xbfa\n", "a\n"},
		"CRLF":                  {"a\r\nb\r\n", "a\nb\n"},
		"mixed line ends":       {"a\r\nb\n", "a\nb\n"},
		"CR alone":              {"a\rb\r", "a\rb\r"},
		"CR within a line":      {"Icon\r*\n", "Icon\r*\n"},
		"Latin-1 is kept":       {"caf\xe9\n", "caf\xe9\n"},
		"UTF-16LE":              {"\xff\xfea\x00\xe9\x00\r\x00\n\x00", "aé\n"},
		"UTF-16BE":              {"\xfe\xff\x00a\x00\xe9\x00\n", "aé\n"},
		"UTF-16 surrogate pair": {"\xff\xfe\x3d\xd8\x00\xde", "😀"},
	} {
		got, err := textfile.Read(strings.NewReader(test.saved))
		assert.NoError(t, err, name)
		assert.Equal(t, test.want, string(got), name)
	}
}

func TestReadRefusesNULs(t *testing.T) {
	for _, saved := range []string{"a\x00\xe9\x00", "\x00a\x00\xe9", "a\n\x00"} {
		_, err := textfile.Read(strings.NewReader(saved))
		assert.ErrorIs(t, err, textfile.ErrNotText, "%q", saved)
	}
}

func TestReadLimit(t *testing.T) {
	full := strings.Repeat("a", textfile.MaxSize)
	got, err := textfile.Read(strings.NewReader(full))
	assert.NoError(t, err)
	assert.Len(t, got, textfile.MaxSize)

	_, err = textfile.Read(strings.NewReader(full + "a"))
	assert.ErrorIs(t, err, textfile.ErrTooLarge)
}

func TestReadPassesOnErrors(t *testing.T) {
	_, err := textfile.Read(iotest.ErrReader(fs.ErrPermission))
	assert.ErrorIs(t, err, fs.ErrPermission)
}
