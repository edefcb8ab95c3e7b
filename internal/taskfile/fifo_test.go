//go:build linux || darwin

package taskfile

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFIFOIsNotOpened(t *testing.T) {
	path := filepath.Join(t.TempDir(), DefaultName)
	require.NoError(t, syscall.Mkfifo(path, 0o644))
	_, err := Load(path, nil)
	assert.EqualError(t, err, path+": is a pipe, socket or device; save the tasks in a regular file")
}
