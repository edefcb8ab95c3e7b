package filesystems_test

import (
	"errors"
	"io/fs"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
	"github.com/treesync/treesync/test/treetest"
)

func overSFTP(t *testing.T, files tree) *sandbox {
	box := treetest.New(t, treetest.Native)
	box.Write(files)
	box.Engine = filesystems.SFTP{Fs: box.Files, Home: box.Root}
	return box
}

func TestAnUploadUpdatesFilesAndThenWritesNothing(t *testing.T) {
	box := overSFTP(t, tree{"src/a": "new", "src/d/b": "new", "src/same": "same", "dst/a": "old", "dst/d/b": "old", "dst/same": "same"})
	box.Touch("src/same", time.Unix(1_700_000_000, 999_999_900))
	spec := box.Spec()
	spec.From = []treesync.Source{{Path: box.Path("src"), Filesystem: box.Files}}
	spec.Fsync = true
	result := mustSync(t, spec)
	require.Equal(t, [2]int{2, 1}, [2]int{result.Updated, result.Metadata})
	box.Require("dst", box.Read("src"))
	require.Equal(t, box.Info("src/same").Perm, box.Info("dst/same").Perm)
	require.Equal(t, box.Info("src/d").Perm, box.Info("dst/d").Perm)

	before := box.Fingerprint("")
	require.Equal(t, 4, mustSync(t, spec).Unchanged)
	require.Equal(t, before, box.Fingerprint(""))
}

func TestASourceInTheDestinationIsRefusedHoweverItIsSpelt(t *testing.T) {
	box := overSFTP(t, tree{"work/src/a": "a", "work/other": ""})
	for name, paths := range map[string][2]string{
		"relative in absolute": {"work/src", box.Path("work")},
		"absolute in relative": {box.Path("work/src"), "work"},
		"one directory":        {"work/src", box.Path("work/src")},
		"a file":               {"work/src/a", box.Path("work")},
		"the home directory":   {".", box.Root},
	} {
		t.Run(name, func(t *testing.T) {
			spec := treesync.Spec{From: []treesync.Source{{Path: paths[0], Into: "copy"}}, Into: paths[1], Filesystem: box.Engine}
			mustRefuse(t, box, spec, treesync.ErrOverlap, "inside it")
		})
	}
}

func TestAFailedRenameLeavesTheOldFile(t *testing.T) {
	errBroken := errors.New("the connection broke")
	t.Run("where a rename overwrites", func(t *testing.T) {
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src/a": "new", "dst/a": "old"})
		box.Engine = hooked{Fs: box.Files, beforeRename: func(_, to string) error {
			if path.Base(to) == "a" {
				return errBroken
			}
			return nil
		}}
		mustFail(t, box.Spec(), errBroken.Error())
		box.Require("dst", tree{"a": "old"})
	})
	t.Run("after it was moved aside", func(t *testing.T) {
		box := overSFTP(t, tree{"src/a": "new", "dst/a": "old"})
		hasFailed := false
		box.Engine = hooked{Fs: box.Engine, beforeRename: func(_, to string) error {
			_, err := box.Files.Stat(to)
			if path.Base(to) == "a" && errors.Is(err, fs.ErrNotExist) && !hasFailed {
				hasFailed = true
				return errBroken
			}
			return nil
		}}
		mustFail(t, box.Spec(), errBroken.Error())
		box.Require("dst", tree{"a": "old"})
	})
}
