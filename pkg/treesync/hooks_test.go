package treesync_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/transform"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestEachFileChoosesMovesAndTransforms(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/d/a.txt": "@v@", "src/d/b.tmp": "b", "src/c.sh": "c", "dst/in/d/b.tmp": "old"})
		spec := box.Spec()
		spec.From[0].Into, spec.Tokens = "in", map[string]string{"v": "one"}
		spec.EachFile = func(file *treesync.File) error {
			assert.Equal(t, "in/"+file.SourcePath, file.Path)
			switch path.Ext(file.Path) {
			case ".tmp":
				file.Skip = true
			case ".sh":
				file.Path, file.Mode = "bin/c", 0o755
			default:
				file.Transform = func(content []byte) ([]byte, error) { return bytes.ToUpper(content), nil }
			}
			return nil
		}
		require.EqualValues(t, 4, mustSync(t, spec).Bytes)
		box.Require("dst", tree{"in/d/a.txt": "ONE", "bin/c": "c"})
		box.RequireMode("dst/bin/c", 0o755)
		before := box.Fingerprint("dst")
		mustSync(t, spec)
		require.Equal(t, before, box.Fingerprint("dst"))
	})
}

func TestAHookCanRefuse(t *testing.T) {
	mine := errors.New("not today")
	for reason, hook := range map[error]func(*treesync.File) error{
		mine:                  func(*treesync.File) error { return mine },
		treesync.ErrBadSource: func(file *treesync.File) error { file.Path = "../out"; return nil },
		treesync.ErrDuplicate: func(file *treesync.File) error { file.Path = "one"; return nil },
		fs.ErrNotExist: func(file *treesync.File) error {
			file.Transform = func([]byte) ([]byte, error) { return nil, fs.ErrNotExist }
			return nil
		},
	} {
		box := treetest.New(t, treetest.Memory)
		box.Write(tree{"src/a": "a", "src/b": "b"})
		spec := box.Spec()
		spec.EachFile = hook
		mustRefuse(t, box, spec, reason, "src/a")
	}
}

func TestKeepSparesStaleEntries(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/f": "f", "dst/mine/x": "x", "dst/old/mine.txt": "m", "dst/old/y": "y"})
	spec := box.Spec()
	spec.Keep = func(at string, entryType treesync.EntryType) bool {
		return at == "mine" && entryType == treesync.TypeDir || at == "old/mine.txt" && entryType == treesync.TypeFile
	}
	mustSync(t, spec)
	box.Require("dst", tree{"f": "f", "mine/x": "x", "old/mine.txt": "m"})
}

func TestCallbacksRunOneAtATime(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	for i := range 200 {
		box.Write(tree{fmt.Sprintf("src/%d/%d", i%10, i): "x", fmt.Sprintf("dst/%d/stale%d", i%10, i): "x"})
	}
	var inside, calls atomic.Int64
	alone := func() {
		assert.EqualValues(t, 1, inside.Add(1))
		runtime.Gosched()
		inside.Add(-1)
		calls.Add(1)
	}
	var last treesync.Progress
	spec := box.Spec()
	spec.Jobs = 8
	spec.Keep = func(string, treesync.EntryType) bool { alone(); return false }
	spec.OnChange = func(treesync.Change) { alone() }
	spec.OnProgress = func(progress treesync.Progress) { alone(); last = progress }
	spec.EachFile = func(file *treesync.File) error {
		alone()
		file.Transform = func(content []byte) ([]byte, error) { alone(); return content, nil }
		return nil
	}
	_, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	require.Greater(t, calls.Load(), int64(1000))
	last.Elapsed = 0
	require.Equal(t, treesync.Progress{Files: 400, TotalFiles: 400, Bytes: 200, TotalBytes: 200, Done: true}, last)
}

func TestOnlyTextOfABoundedSizeIsTransformed(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	binary := "@A@\x00" + strings.Repeat("x", 9000)
	lateNUL := strings.Repeat("x", 8000) + "\x00"
	box.Write(tree{"src/binary": binary, "src/late": lateNUL + "@A@", "src/open": "${A $A"})
	spec := box.Spec()
	spec.Tokens, spec.Expand = map[string]string{"A": "1"}, map[string]string{"A": "2"}
	mustSync(t, spec)
	box.Require("dst", tree{"binary": binary, "late": lateNUL + "1", "open": "${A 2"})

	box.Write(tree{"src/swells": strings.Repeat("@A@", 100)})
	spec.Tokens["A"] = strings.Repeat("x", transform.MaxSize/64)
	mustRefuse(t, box, spec, treesync.ErrLimit, "src/swells", "64 MiB")
}

func TestTheLibraryLeavesOutTheCommandsDependencies(t *testing.T) {
	treetest.NeedProgram(t, "go")
	listing, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(listing), "afero")
	for _, unwanted := range []string{"cobra", "pflag", "yaml", "humanize", "x/term", "testify"} {
		require.NotContains(t, string(listing), unwanted)
	}
}

func TestKeepExcludedKeepsWhatSkipDirExcludes(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "a", "src/n/m/b": "new", "dst/n/m/b": "old", "dst/stale": ""})
	spec := box.Spec()
	spec.KeepExcluded = true
	spec.SkipDir = func(_ int, path string) bool { return path == "n" }
	mustSync(t, spec)
	box.Require("dst", tree{"a": "a", "n/m/b": "old"})
}

func TestATransformIsCalledOnceForAFile(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(treetest.Tree{"src/new": "a", "src/edited": "b", "src/same": "c", "dst/edited": "X", "dst/same": "C"})
	calls := map[string]int{}
	spec := box.Spec()
	spec.EachFile = func(file *treesync.File) error {
		file.Transform = func(content []byte) ([]byte, error) {
			calls[file.Path]++
			return bytes.ToUpper(content), nil
		}
		return nil
	}
	plan, err := treesync.Prepare(t.Context(), spec)
	require.NoError(t, err)
	box.Write(treetest.Tree{"src/new": "z"}) // The kept result is for other bytes now.
	_, err = plan.Apply(t.Context())
	require.NoError(t, err)
	assert.Equal(t, treetest.Tree{"new": "Z", "edited": "B", "same": "C"}, box.Read("dst"))
	assert.Equal(t, map[string]int{"new": 2, "edited": 1, "same": 1}, calls)
}
