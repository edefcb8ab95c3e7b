package filesystems_test

import (
	"io/fs"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// decomposing stores every accent decomposed, as HFS+ does.
type decomposing struct{ afero.Fs }

var nfd = norm.NFD.String

func (d decomposing) Create(name string) (afero.File, error)    { return d.Fs.Create(nfd(name)) }
func (d decomposing) Open(name string) (afero.File, error)      { return d.Fs.Open(nfd(name)) }
func (d decomposing) Stat(name string) (fs.FileInfo, error)     { return d.Fs.Stat(nfd(name)) }
func (d decomposing) Remove(name string) error                  { return d.Fs.Remove(nfd(name)) }
func (d decomposing) Rename(from, to string) error              { return d.Fs.Rename(nfd(from), nfd(to)) }
func (d decomposing) Mkdir(name string, perm fs.FileMode) error { return d.Fs.Mkdir(nfd(name), perm) }
func (d decomposing) Chmod(name string, perm fs.FileMode) error { return d.Fs.Chmod(nfd(name), perm) }

func (d decomposing) Chtimes(name string, accessed, modified time.Time) error {
	return d.Fs.Chtimes(nfd(name), accessed, modified)
}

func (d decomposing) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	return d.Fs.OpenFile(nfd(name), flag, perm)
}

func decomposedSpec(box *sandbox) treesync.Spec {
	spec := box.Spec()
	spec.From = []treesync.Source{{Path: box.Path("src"), Filesystem: box.Files}}
	spec.Filesystem = decomposing{box.Files}
	return spec
}

func TestAVolumeThatDecomposesAccentsSettles(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/caf\u00e9/r\u00e9sum\u00e9": "one"})
	spec := decomposedSpec(box)
	mustSync(t, spec)
	require.Equal(t, treesync.Result{Unchanged: 2}, mustSync(t, spec))

	box.Write(tree{"src/caf\u00e9/r\u00e9sum\u00e9": "two"})
	require.Equal(t, 1, mustSync(t, spec).Updated)
	box.Require("dst", tree{"cafe\u0301/re\u0301sume\u0301": "two"})
}

func TestTwoNamesThatDecomposeAlikeAreAFailure(t *testing.T) {
	// The second pair is in the other order once sorted.
	for _, twins := range [][2]string{{"\u00e9", "e\u0301"}, {"a\u0301\u0323", "a\u0323\u0301"}} {
		box := treetest.New(t, treetest.Memory)
		box.Write(tree{"src/" + twins[0]: "one", "src/" + twins[1]: "two"})
		for range 2 {
			mustFail(t, decomposedSpec(box), "case or form")
		}
	}
}
