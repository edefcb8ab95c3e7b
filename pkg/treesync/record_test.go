package treesync_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func recording(box *sandbox) treesync.Spec {
	spec := box.Spec()
	spec.CacheDir = box.Path("cache")
	return spec
}

// opensDuring counts the files of either tree that a sync with nothing to do opens.
func opensDuring(t *testing.T, box *sandbox, spec treesync.Spec) int64 {
	var opens atomic.Int64
	spy := *box
	spy.Intercept(func(op, path string) error {
		if op == "open" && !strings.HasPrefix(path, "cache") {
			opens.Add(1)
		}
		return nil
	})
	spec.Filesystem = spy.Engine
	require.Empty(t, mustSync(t, spec).changes)
	return opens.Load()
}

func TestAFirstCopyFillsTheRecord(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "f", "src/d/empty": "", "src/d/v": "@V@"})
		box.Age("src")
		spec := recording(box)
		spec.Matching = []treesync.Matching{{Include: []string{"d/v"}, Tokens: map[string]string{"V": "1.0"}}}
		mustSync(t, spec)
		before := box.Fingerprint("cache")
		require.Zero(t, opensDuring(t, box, spec))
		require.Equal(t, before, box.Fingerprint("cache"), "a record is written only when it changes")

		spec.Compare = treesync.CompareContent
		require.EqualValues(t, 6, opensDuring(t, box, spec))
		spec.Compare, spec.CacheDir = "", ""
		require.EqualValues(t, 6, opensDuring(t, box, spec), "without a record the bytes are read")
	})
}

func TestWhatWasComparedIsNotReadAgain(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "same", "dst/f": "same"})
		box.Age("src", "dst")
		spec := recording(box)
		spec.NoTimes = true
		require.EqualValues(t, 2, opensDuring(t, box, spec))
		require.Zero(t, opensDuring(t, box, spec))

		box.Touch("src/f", someDate)
		box.Age("src")
		spec.NoTimes = false
		require.Equal(t, []string{"metadata f"}, mustSync(t, spec).changes)
		require.Zero(t, opensDuring(t, box, spec))
	})
}

func TestAHooksOutputIsAlwaysCompared(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "0"})
	box.Age("src")
	for _, output := range []string{"1", "2"} {
		spec := recording(box)
		spec.EachFile = func(file *treesync.File) error {
			file.Transform = func([]byte) ([]byte, error) { return []byte(output), nil }
			return nil
		}
		mustSync(t, spec)
		box.Require("dst", tree{"f": output})
	}
}

func TestOnlyAQuickComparisonTrustsSizeAndTime(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "v1", "dst/f": "v2"})
		box.Touch("src/f", someDate)
		box.Touch("dst/f", someDate)
		box.Age("src", "dst")
		spec := box.Spec()
		spec.CacheDir, spec.Compare = t.TempDir(), treesync.CompareQuick
		require.Empty(t, mustSync(t, spec).changes)
		spec.Compare = treesync.CompareAuto
		require.Equal(t, []string{"update f"}, mustSync(t, spec).changes, "what was only assumed is not recorded")
	})
}

func TestADryRunLeavesNoRecord(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f"})
	spec := recording(box)
	spec.DryRun = true
	mustSync(t, spec)
	require.Nil(t, box.Read("cache"))
}

func TestTheCacheIsNeitherCopiedNorSwept(t *testing.T) {
	for _, cache := range []string{"src/.cache/treesync", "dst/.cache/treesync"} {
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src/f": "f"})
		spec := box.Spec()
		spec.CacheDir = box.Path(cache)
		mustSync(t, spec)
		require.Empty(t, mustSync(t, spec).changes, cache)
		records := box.Read(cache)
		// Where the sandbox is on a mount of its own, the cache has a note of that too.
		maps.DeleteFunc(records, func(_, content string) bool { return strings.HasPrefix(content, "treesync note") })
		require.Len(t, records, 1)
	}
}

func TestARecordThatIsLongUnusedIsRemoved(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	old := tree{"cache/0123456789abcdef.record": "", "cache/mine.txt": ""}
	box.Write(tree{"src/f": "f"})
	box.Write(old)
	for path := range old {
		box.Touch(path, time.Now().AddDate(0, 0, -101))
	}
	box.Write(tree{"cache/fedcba9876543210.record": ""})
	box.Touch("cache/fedcba9876543210.record", time.Now().AddDate(0, 0, -99))
	mustSync(t, recording(box))
	require.NoFileExists(t, box.Path("cache/0123456789abcdef.record"))
	require.FileExists(t, box.Path("cache/mine.txt"))
	require.FileExists(t, box.Path("cache/fedcba9876543210.record"))
}

func TestOneFileGivenTwiceClashesOnlyIfTheCopiesDiffer(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/plain": "text"})
		spec := box.Spec()
		spec.From = append(spec.From, treesync.Source{Path: "src", Tokens: map[string]string{"V": "2"}})
		mustSync(t, spec)
		box.Write(tree{"src/a.html": "@V@"})
		mustRefuse(t, box, spec, treesync.ErrDuplicate, "a.html")
		spec.Duplicates = treesync.DuplicatesLast
		mustSync(t, spec)
		box.Require("dst", tree{"plain": "text", "a.html": "2"})
	})
}

func TestAResultOverTheLimitIsRefused(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/f": "@V@" + strings.Repeat("x", 40<<20)})
	spec := box.Spec()
	spec.Tokens = map[string]string{"V": strings.Repeat("v", 32<<20)}
	require.ErrorIs(t, try(t, spec).err, treesync.ErrLimit)
	spec.Tokens = nil
	spec.EachFile = func(file *treesync.File) error {
		file.Transform = func([]byte) ([]byte, error) { return make([]byte, 72<<20), nil }
		return nil
	}
	require.ErrorIs(t, try(t, spec).err, treesync.ErrLimit)
	require.Nil(t, box.Read("dst"))
}

func TestANestedRunsUnfinishedWorkIsLeftAlone(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"big/lib/a": "a", "big/lib/b": "b", "src/sub/note": "note", "dst/sub/": ""})
	outer := box.Spec()
	outer.NoDelete = true
	var ranOuter bool
	box.Intercept(func(op, path string) error {
		if op == "open" && path == "big/lib/b" && !ranOuter {
			ranOuter = true
			mustSync(t, outer)
		}
		return nil
	})
	inner := box.Spec()
	inner.From[0].Path, inner.Into, inner.NoDelete, inner.Jobs = "big", "dst/sub", true, 1
	mustSync(t, inner)
	require.True(t, ranOuter)
	box.Require("dst", tree{"sub/lib/a": "a", "sub/lib/b": "b", "sub/note": "note"})
}

func TestADirectoryThatANestedRunMakesMeanwhileIsFilled(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/sub/deep/ours": "ours", "dst/": ""})
	spec := box.Spec()
	afterPlanning(box, &spec, func() { box.Write(tree{"dst/sub/theirs": "theirs"}) })
	mustSync(t, spec)
	box.Require("dst", tree{"sub/deep/ours": "ours", "sub/theirs": "theirs"})
}

func TestFsyncFlushesADirectorysNewMode(t *testing.T) {
	treetest.NeedModes(t)
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/d/": "", "src/f": "", "dst/d/": ""})
	box.Chmod("src/d", 0o750)
	var ops []string
	box.Intercept(func(op, path string) error {
		if path == "dst/d" && (op == "chmod" || op == "flush") {
			ops = append(ops, op)
		}
		return nil
	})
	spec := box.Spec()
	spec.Fsync, spec.Jobs = true, 1
	mustSync(t, spec)
	require.Equal(t, []string{"chmod", "flush"}, slices.Compact(ops))
	box.RequireMode("dst/d", 0o750)
}

func TestABackupIsWholeUnderItsName(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/big": "new!", "dst/big": "old"})
	require.NoError(t, os.Link(box.Path("dst/big"), box.Path("other")), "so that it must be copied")
	var written []string
	box.Intercept(func(op, path string) error {
		if op == "write" && strings.HasPrefix(path, "bak") {
			written = append(written, filepath.Base(path))
		}
		return nil
	})
	spec := box.Spec()
	spec.BackupDir, spec.Jobs = "bak", 1
	r := mustSync(t, spec)
	require.Len(t, written, 1)
	require.NotEqual(t, "big", written[0])
	require.FileExists(t, filepath.Join(r.Backup, "big"))
}

func TestARunThatFailsDoesNotVouchForItsDirection(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"dst/a": "a", "dst/private/x": ""})
	spec := box.Spec()
	spec.CacheDir = t.TempDir()
	forth := spec
	forth.From, forth.Into = []treesync.Source{{Path: "dst"}}, "src"
	mustSync(t, forth)

	box.Write(tree{"dst/new work": ""})
	box.Intercept(func(op, path string) error {
		if op == "list" && path == "dst/private" {
			return fs.ErrPermission
		}
		return nil
	})
	failing := spec
	failing.Filesystem, failing.Force = box.Engine, true
	mustFail(t, failing, "private")
	mustRefuse(t, box, spec, treesync.ErrLikelyMistake, "the other way")
}
