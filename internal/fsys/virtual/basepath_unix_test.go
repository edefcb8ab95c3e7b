//go:build unix

package virtual

import (
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
)

func TestOnlyAPlainBasePathFsGetsTheDisksHandles(t *testing.T) {
	onDisk := afero.NewOsFs()
	assert.IsType(t, &diskFolder{}, FromAfero(afero.NewBasePathFs(onDisk, t.TempDir()), 1))
	for _, below := range []afero.Fs{afero.NewReadOnlyFs(onDisk), afero.NewMemMapFs(), struct{ afero.Fs }{onDisk}} {
		assert.IsType(t, &aferoFS{}, FromAfero(afero.NewBasePathFs(below, t.TempDir()), 1))
	}
}
