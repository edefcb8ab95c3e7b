package fsys_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/test/treetest"
)

func TestACursorDoesNotClimbOutOfADirectoryThatWasMovedAway(t *testing.T) {
	const depth = 24
	box := treetest.New(t, treetest.Native)
	middle := "top/" + strings.Repeat("d/", depth-3)
	box.Write(treetest.Tree{middle + "d/d/d/": "", middle + "ours": "", "outside/theirs": ""})
	top, err := fsys.Locate(disk.New(), box.Path("top"))
	require.NoError(t, err)
	deepest := fsys.RootRef(top, "top")
	for range depth {
		deepest = deepest.Child("d")
	}
	cursor := fsys.Cursor{Capacity: 2}
	defer cursor.Close()
	_, err = cursor.Enter(deepest)
	require.NoError(t, err)

	if box.Files.Rename(box.Path(middle+"d"), box.Path("outside/d")) != nil {
		t.Skip("this system does not move a directory in which something is open")
	}
	entries, err := cursor.List(deepest.Parent.Parent.Parent)
	require.NoError(t, err)
	require.Equal(t, []fsys.Entry{{Name: "ours", Type: fsys.File}}, entries)
}
