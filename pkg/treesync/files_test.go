package treesync_test

import (
	"fmt"
	"io/fs"
	"sync/atomic"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestFilesAreLiteralPaths(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{
			"src/[id].js": "1", "src/i.js": "", "src/{a,b}": "2", "src/a": "", "src/d/x": "3", "src/d/y": "",
			"src/whole/e/z": "4", "src/whole/z.log": "", "dst/d/y": "", "dst/stale": "",
		})
		spec := box.Spec()
		spec.From[0].Files = []string{"/[id].js", "{a,b}", "./d//x", "d/x", "whole/e/z", "whole/"}
		spec.Exclude = []string{"**/*.log"}
		mustSync(t, spec)
		box.Require("dst", tree{"[id].js": "1", "{a,b}": "2", "d/x": "3", "whole/e/z": "4"})
	})
}

func TestBadListsOfFilesAreRefused(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/d/a": "a", "secret": "", "dst/stale": ""})
	for path, reason := range map[string]error{
		"d/typo":     treesync.ErrSourceMissing,
		"typo/a":     treesync.ErrSourceMissing,
		"d/a/below":  treesync.ErrSourceMissing,
		"d/*":        treesync.ErrSourceMissing,
		"../secret":  treesync.ErrInvalidSpec,
		"/../secret": treesync.ErrInvalidSpec,
		"":           treesync.ErrInvalidSpec,
	} {
		spec := box.Spec()
		spec.From[0].Files = []string{path}
		mustRefuse(t, box, spec, reason)
	}

	spec := box.Spec()
	for path, cause := range map[string]string{"d/a\x20": "with a space", "d/a\r": "carriage return", "d/a\rd/b": "carriage return"} {
		spec.From[0].Files = []string{path}
		mustRefuse(t, box, spec, treesync.ErrSourceMissing, cause)
	}

	spec.From[0].Files = []string{}
	mustRefuse(t, box, spec, treesync.ErrNothingSelected)
	spec.NoDelete = true
	require.Empty(t, mustSync(t, spec).changes)
}

// Each option here could make the walk, or a hint, look at more.
func TestTheCostOfFilesFollowsTheList(t *testing.T) {
	options := map[string]func(*treesync.Spec){
		"alone":    func(*treesync.Spec) {},
		"EachFile": func(s *treesync.Spec) { s.EachFile = func(*treesync.File) error { return nil } },
		"Include":  func(s *treesync.Spec) { s.Include = []string{"d0", "d1", "top"} },
		"Exclude":  func(s *treesync.Spec) { s.Exclude = []string{"*.log"} },
		"Preserve": func(s *treesync.Spec) { s.Preserve.Include = []string{"*.log"} },
		"Matching": func(s *treesync.Spec) {
			s.Matching = []treesync.Matching{{Include: []string{"**/*.sh"}, FileMode: 0o755}}
		},
		"Rename": func(s *treesync.Spec) { s.Rename = []treesync.Rename{{Match: "none", To: "x"}} },
	}
	for name, set := range options {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, diskAndMemory, func(t *testing.T, box *sandbox) {
				for i := range 5 {
					box.Write(tree{fmt.Sprintf("src/d%d/f", i): "new", fmt.Sprintf("dst/d%d/f", i): "old"})
				}
				box.Write(tree{"src/d0/new": "new", "src/top": "new"})
				box.Intercept(func(op, path string) error {
					if op == "list" {
						t.Errorf("%s is listed", path)
					}
					return nil
				})
				spec := box.Spec()
				spec.From[0].Files, spec.NoDelete = []string{"d0/f", "d0/new", "top"}, true
				set(&spec)
				r := mustSync(t, spec)
				require.Equal(t, []string{"update d0/f", "create d0/new", "create top"}, r.changes)
				require.Empty(t, r.warnings)
			})
		})
	}
}

// countsListings counts how often a directory is listed.
type countsListings struct {
	afero.Fs
	listed *atomic.Int64
}

func (c countsListings) Open(name string) (afero.File, error) {
	file, err := c.Fs.Open(name)
	if isDir, _ := afero.IsDir(c.Fs, name); isDir {
		return countedDir{file, c.listed}, err
	}
	return file, err
}

type countedDir struct {
	afero.File
	listed *atomic.Int64
}

func (d countedDir) Readdir(count int) ([]fs.FileInfo, error) {
	d.listed.Add(1)
	return d.File.Readdir(count)
}

func TestFilesListsNoDirectoryOfAWrapperInMemory(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/d/a": "new", "src/d/b": "new", "src/d/c": "new", "dst/d/a": "old"})
	// On a coarse clock they would have the destination's time, and be listed to rule out that they are it.
	box.Touch("src", someDate)
	box.Touch("src/d", someDate)
	var listings atomic.Int64
	box.Engine = countsListings{box.Files, &listings}
	spec := box.Spec()
	spec.From[0].Files, spec.NoDelete = []string{"d/a", "d/b"}, true
	mustSync(t, spec)
	box.Require("dst", tree{"d/a": "new", "d/b": "new"})
	require.Zero(t, listings.Load())
}
