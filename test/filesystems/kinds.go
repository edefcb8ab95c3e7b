// Package filesystems holds the kinds of afero.Fs that treesync is tested on, and
// the tests of their habits. The conformance suite in internal/fsys and the
// recorded cases in test/proof run on each kind too.
package filesystems

import (
	"runtime"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

// Kind is a way to reach a sandbox through an afero.Fs.
type Kind struct {
	Name string
	// Holds is where the files really are.
	Holds treetest.Backend
	Wrap  func(afero.Fs) afero.Fs
}

// OnDisk lists the kinds that can hold links, and Kinds all of them.
var (
	OnDisk = onDisk()
	Kinds  = append([]Kind{{"basepath-memory", treetest.Memory, basePath}}, OnDisk...)
)

func onDisk() []Kind {
	kinds := []Kind{
		{"embedding", treetest.Native, Embedding},
		{"sftp", treetest.Native, func(on afero.Fs) afero.Fs { return SFTP{Fs: on} }},
		{"virtual-directories", treetest.Native, func(on afero.Fs) afero.Fs { return VirtualDirs{on} }},
	}
	if runtime.GOOS == "windows" {
		return kinds // There, BasePathFs rejects the sandbox's absolute paths.
	}
	if runtime.GOOS == "linux" {
		// With any base but "/", a BasePathFs gets the disk's own handles. This one keeps the sandbox's paths.
		belowRoot := func(on afero.Fs) afero.Fs { return afero.NewBasePathFs(on, "/proc/self/root") }
		kinds = append(kinds, Kind{"basepath-folder", treetest.Native, belowRoot})
	}
	return append(kinds, Kind{"basepath", treetest.Native, basePath})
}

func basePath(on afero.Fs) afero.Fs { return afero.NewBasePathFs(on, "/") }

// Embedding hides every method that is not in afero.Fs, Lstat among them.
func Embedding(on afero.Fs) afero.Fs { return struct{ afero.Fs }{on} }

// Each runs a test on each of the kinds, in a sandbox of its own.
func Each(t *testing.T, kinds []Kind, test func(*testing.T, *treetest.Sandbox)) {
	require.NotEmpty(t, kinds)
	for _, kind := range kinds {
		t.Run(kind.Name, func(t *testing.T) {
			box := treetest.New(t, kind.Holds)
			box.Engine = kind.Wrap(box.Files)
			test(t, box)
		})
	}
}
