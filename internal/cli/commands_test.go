package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFileLists(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                  {},
		"\n\r\n":                            {},
		"\ufeff":                            {},
		"a\n \t\nb c":                       {"a", "b c"},
		"\ufeffa\r\n\r\nb\r\n":              {"a", "b"},
		"\xff\xfea\x00\r\x00\n\x00\xe9\x00": {"a", "é"},
		"a\nb\x00c\r\n\x00":                 {"a\nb", "c\r\n"},
		"# a\n *\ncaf\xe9\n":                {"# a", " *", "caf\xe9"},
	} {
		list := filepath.Join(t.TempDir(), "list")
		require.NoError(t, os.WriteFile(list, []byte(text), 0o644))
		got, err := readFileLists(t.Context(), []string{list})
		require.NoError(t, err)
		assert.Equal(t, want, got, "%q", text)
	}
}

func TestFileListLimit(t *testing.T) {
	_, err := decodeFileList(strings.NewReader(strings.Repeat("a\n", maxFileList/2+1)))
	assert.ErrorContains(t, err, "the limit of 64 MiB")
}

func TestASilentPipeDoesNotOutlastCtrlC(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := untilCancelled(ctx, func() (string, error) {
		cancel()
		<-t.Context().Done()
		return "", nil
	})
	assert.ErrorIs(t, err, context.Canceled)
}
