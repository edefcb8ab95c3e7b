//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
)

func TestSeedDecidesTree(t *testing.T) {
	mem := afero.NewMemMapFs()
	for root, seed := range map[string]uint64{"/a": 1, "/same": 1, "/other": 2} {
		_, err := generate(t.Context(), mem, root, smallFiles(500), seed)
		require.NoError(t, err)
	}
	require.NoError(t, checkMirror(t.Context(), mem, "/a", "/same"))
	require.ErrorIs(t, checkMirror(t.Context(), mem, "/a", "/other"), errWrongMirror)
}

func TestCheckNoticesWrongMirror(t *testing.T) {
	damages := map[string]func(path string) error{
		"missing": os.Remove,
		"extra":   func(path string) error { return os.WriteFile(path+".extra", nil, 0o644) },
		"renamed": func(path string) error { return os.Rename(path, path+"x") },
		"size":    func(path string) error { return os.Truncate(path, 1) },
		"bytes":   func(path string) error { return os.WriteFile(path, make([]byte, 8), 0o644) },
		"type":    func(path string) error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o755)) },
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			src, err := generate(t.Context(), disk, t.TempDir(), shape{files: 4, perDir: 2, size: 8}, 1)
			require.NoError(t, err)
			dst := t.TempDir()
			require.NoError(t, os.CopyFS(dst, os.DirFS(src.root)))
			require.NoError(t, checkMirror(t.Context(), disk, src.root, dst))

			require.NoError(t, damage(filepath.Join(dst, src.files[3])))
			require.ErrorIs(t, checkMirror(t.Context(), disk, src.root, dst), errWrongMirror)
		})
	}
}

func TestHalfOfFiftyPatternsMatchAtAnyDepth(t *testing.T) {
	flags := patternFlags()
	require.Len(t, flags, 50)
	require.Equal(t, 25, strings.Count(strings.Join(flags, " "), "=**/"))
}
