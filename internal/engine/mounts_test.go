package engine

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMountsSurviveTheirNote(t *testing.T) {
	for _, m := range []mounts{
		{ofDest: []string{}, ofSources: []string{}},
		{ofDest: []string{"/a", "/b\nc"}, ofSources: []string{}},
		{ofDest: []string{}, ofSources: []string{"/s"}},
		{ofDest: []string{"/a"}, ofSources: []string{"/s", "/t"}},
	} {
		assert.Equal(t, m, decodeMounts(m.encode()))
	}
}

func TestAMountPointIsKnownUntilARunGoesAheadWithoutIt(t *testing.T) {
	known := []string{"/unseen", "/lost", "/seen"}
	assert.Equal(t, []string{"/unseen", "/seen", "/new"}, updateMounts(known, []string{"/lost"}, []string{"/seen", "/new", filepath.FromSlash("/"), ""}))
}
