package pack_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// This file tests a sync into an archive that is there already, and what can go wrong on the way.

func TestARightArchiveIsLeftUntouched(t *testing.T) {
	eachFormat(t, tree{"a": "@V@", "d/b": prose(1, large), "e/": ""}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.Tokens = map[string]string{"V": "1.2.3"}
		mustSync(t, spec)
		before := box.Info(spec.Into)
		opened := spyOnOpens(box, &spec)
		requireUntouched := func() []string {
			t.Helper()
			box.Age("")
			result, changes := mustSync(t, spec)
			require.False(t, result.Changed())
			require.Equal(t, 4, result.Unchanged)
			require.Empty(t, changes)
			require.Equal(t, before, box.Info(spec.Into))
			return opened()
		}
		require.NotEmpty(t, requireUntouched(), "without a record")
		spec.CacheDir = "cache"
		require.NotEmpty(t, requireUntouched(), "with a new record")
		require.Empty(t, requireUntouched(), "with a record")

		box.Write(tree{"src/a": "@V@"})
		require.ElementsMatch(t, []string{"src/a", spec.Into}, slices.Compact(slices.Sorted(slices.Values(requireUntouched()))), "after a rebuild")
		require.Empty(t, requireUntouched())

		spec.Compare = treesync.CompareContent
		require.Contains(t, requireUntouched(), "src/d/b")
	})
}

func TestChangesAreListedByEntry(t *testing.T) {
	files := tree{"same": "s", "edited": "1", "grown": "1", "gone/x": "", "was-dir/x": "", "was-file": ""}
	for _, cache := range []string{"", "cache"} {
		eachFormat(t, files, func(t *testing.T, box *sandbox, spec treesync.Spec) {
			spec.CacheDir = cache
			box.Age("src")
			mustSync(t, spec)
			for _, name := range []string{"gone", "was-dir", "was-file"} {
				box.Remove("src/" + name)
			}
			box.Write(tree{"src/edited": "2", "src/grown": "123", "src/new": "4567", "src/was-dir": "", "src/was-file/y": ""})
			want := []string{
				"~ edited", "- gone", "- gone/x", "~ grown", "+ new", "- was-dir", "+ was-dir", "- was-dir/x", "- was-file", "+ was-file", "+ was-file/y",
			}

			before := box.Fingerprint("")
			for _, spec.DryRun = range []bool{true, false} {
				require.Equal(t, before, box.Fingerprint(""))
				result, changes := mustSync(t, spec)
				require.Equal(t, want, changes)
				require.Equal(t, []int{4, 2, 5, 1, 8}, []int{result.Created, result.Updated, result.Deleted, result.Unchanged, int(result.Bytes)})
				require.True(t, result.Changed())
			}
			requireFresh(t, box, spec)
		})
	}
}

func TestAZipsUnchangedEntriesAreCarriedOver(t *testing.T) {
	box := holding(t, treetest.Native, varied())
	spec := packing(box, "a.zip")
	spec.CacheDir = "cache"
	opened := spyOnOpens(box, &spec)
	box.Age("src")
	mustSync(t, spec)
	for _, edit := range []struct {
		do    func()
		reads []string
	}{
		{func() { box.Write(tree{"src/d/text": "shorter"}) }, []string{"src/d/text"}},
		{func() { box.Remove("src/big/noise") }, nil},
		{func() { spec.ModTime = time.Unix(1700000001, 0) }, nil},
	} {
		edit.do()
		box.Age("")
		opened()
		mustSync(t, spec)
		require.ElementsMatch(t, append(edit.reads, "a.zip"), opened())
		requireFresh(t, box, spec)
	}
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	eachFormat(t, tree{"a": "1"}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.CacheDir = "cache"
		for _, content := range []string{"1", "2", "3"} {
			box.Write(tree{"src/a": content})
			box.Touch("src/a", time.Unix(1e9, 0))
			box.Age("src")
			mustSync(t, spec)
			require.Equal(t, tree{"a": content}, contentsOf(t, box, spec.Into))
		}
	})
}

func TestWhateverTheArchiveHeldIsPutRight(t *testing.T) {
	eachFormat(t, tree{"a": noise(1, 3000), "b": prose(1, 3000)}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.CacheDir = "cache"
		box.Age("src")
		mustSync(t, spec)
		right := bytesOf(t, box, spec.Into)
		damaged := [][]byte{nil, right[:len(right)/2], right[:len(right)-1], append(slices.Clone(right), 0)}
		for at := 0; at < len(right); at += len(right)/treetest.Effort(5, 25, 400) + 1 {
			flipped := slices.Clone(right)
			flipped[at] ^= 0x55
			damaged = append(damaged, flipped)
		}
		for i, content := range damaged {
			modified := box.Info(spec.Into).Modified
			box.Write(tree{spec.Into: string(content)})
			box.Touch(spec.Into, modified)
			result, _ := mustSync(t, spec)
			require.True(t, result.Changed(), "damage %d", i)
			require.True(t, bytes.Equal(right, bytesOf(t, box, spec.Into)), "damage %d", i)
		}
	})
}

func TestAnotherProgramsZipIsComparedAndNothingOfItIsKept(t *testing.T) {
	box := holding(t, treetest.Native, tree{"same": prose(1, 5000), "other": "new", "twice": "1"})
	var foreign strings.Builder
	writer := zip.NewWriter(&foreign)
	for _, entry := range [][2]string{{"./same", prose(1, 5000)}, {"twice", "1"}, {"stale", ""}, {"other", "old"}, {"twice", "2"}} {
		content, err := writer.Create(entry[0])
		require.NoError(t, err)
		_, err = content.Write([]byte(entry[1]))
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	box.Write(tree{"a.zip": foreign.String()})

	spec := packing(box, "a.zip")
	spec.CacheDir, spec.TrashDir = box.Path("cache"), box.Path("trash")
	result, changes := mustSync(t, spec)
	require.Equal(t, []string{"~ other", "= same", "- stale", "~ twice"}, changes)
	require.Equal(t, 1, result.Trashed)
	requireFresh(t, box, spec)

	_, err := treesync.Undo(t.Context(), spec.TrashDir, result.TrashedFrom)
	require.NoError(t, err)
	require.Equal(t, foreign.String(), string(bytesOf(t, box, "a.zip")))
}

func TestDiffShowsTheEntries(t *testing.T) {
	eachFormat(t, tree{"a": "old\n", "b": "b"}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.FileMode = 0o644
		mustSync(t, spec)
		box.Write(tree{"src/a": "new\n"})
		spec.Diff, spec.FileMode = true, 0o600
		var changes []treesync.Change
		spec.OnChange = func(change treesync.Change) { changes = append(changes, change) }
		_, err := treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
		require.Equal(t, []treesync.Change{
			{Op: treesync.OpUpdate, Path: "a", Type: treesync.TypeFile, OldMode: 0o644, NewMode: 0o600, Diff: "--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-old\n+new\n"},
			{Op: treesync.OpMetadata, Path: "b", Type: treesync.TypeFile, OldMode: 0o644, NewMode: 0o600},
		}, changes)
	})
}

func TestExplainSpeaksOfTheEntries(t *testing.T) {
	box := holding(t, treetest.Native, tree{"same": "", "edited": "1", "stale": ""})
	spec := packing(box, "a.zip")
	spec.Prefix = "p"
	mustSync(t, spec)
	box.Write(tree{"src/edited": "2", "src/new": ""})
	spec.Exclude = []string{"stale"}
	for path, want := range map[string]treesync.Verdict{
		"p/same": treesync.VerdictUnchanged, "p/edited": treesync.VerdictUpdated, "p/new": treesync.VerdictCopied,
		"p/stale": treesync.VerdictDeleted, "same": treesync.VerdictAbsent,
	} {
		explanation, err := treesync.Explain(t.Context(), spec, path)
		require.NoError(t, err)
		require.Equal(t, want, explanation.Verdict, path)
		if path == "p/stale" {
			require.Contains(t, explanation.Reasons[0], "exclude")
		}
	}
}

// outdated has an archive in out, which lacks an edit of src/a.
func outdated(t *testing.T, test func(t *testing.T, box *sandbox, spec treesync.Spec)) {
	files := tree{"a": "1", "b": prose(1, 9000), "c": noise(1, large), "d": "d"}
	eachFormat(t, files, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.Into, spec.CacheDir = "out/"+spec.Into, "cache"
		box.Age("src")
		mustSync(t, spec)
		box.Write(tree{"src/a": "22"})
		test(t, box, spec)
	})
}

// intercepted returns a spec whose operations go through an interceptor, and leaves the sandbox as it is.
func intercepted(box *sandbox, spec treesync.Spec, before treetest.Interceptor) treesync.Spec {
	spied := *box
	spied.Intercept(before)
	spec.Filesystem = spied.Engine
	return spec
}

func TestAFaultAtAnyOperationLeavesTheOldArchiveOrTheNew(t *testing.T) {
	outdated(t, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		box.Write(tree{"src/c": "small, since this takes many runs"})
		mustSync(t, spec)
		spec.Jobs = 1
		for at, hasFailed := int64(1), true; hasFailed; at += int64(treetest.Effort(7, 1, 1)) {
			box.Write(tree{"src/a": fmt.Sprint(at)})
			before := box.Read("out")
			var count atomic.Int64
			_, err := treesync.Sync(t.Context(), intercepted(box, spec, func(op, _ string) error {
				if op != "remove" && count.Add(1) == at {
					return syscall.EIO
				}
				return nil
			}))
			hasFailed = count.Load() >= at
			if err != nil {
				require.Equal(t, before, box.Read("out"), "after a fault at operation %d: %v", at, err)
				mustSync(t, spec)
			}
			requireFresh(t, box, spec)
		}
	})
}

func TestAFullDiskOrASignalLeavesTheOldArchive(t *testing.T) {
	outdated(t, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		before := box.Fingerprint("out")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, fault := range []error{syscall.ENOSPC, context.Canceled} {
			var writes atomic.Int64
			result, err := treesync.Sync(ctx, intercepted(box, spec, func(op, _ string) error {
				if op != "write" || writes.Add(1) < 2 {
					return nil
				}
				if errors.Is(fault, context.Canceled) {
					cancel()
					return nil
				}
				return fault
			}))
			require.ErrorIs(t, err, fault)
			require.False(t, result.Changed())
			require.Zero(t, result.Updated)
			require.Equal(t, before, box.Fingerprint("out"))
		}
	})
}

func TestEveryUnreadableFileIsNamed(t *testing.T) {
	files := tree{}
	for i := range 400 {
		files[fmt.Sprintf("%03d", i)] = ""
	}
	eachFormat(t, files, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		for _, spec.DryRun = range []bool{true, false} {
			result, err := treesync.Sync(t.Context(), intercepted(box, spec, func(op, path string) error {
				if op == "open" && (path == "src/001" || path == "src/399") {
					return fs.ErrPermission
				}
				return nil
			}))
			failure, _ := errors.AsType[*treesync.FailureError](err)
			require.NotNil(t, failure, err)
			require.Equal(t, 2, result.Errors)
			treetest.RequireMentions(t, failure.Failures[0].Error()+failure.Failures[1].Error(), "src/001", "src/399")
			require.NoFileExists(t, box.Path(spec.Into))
		}
	})
}

// rewriting returns a spec that gives a file another size when it is read, the first so many times that it is opened.
func rewriting(t *testing.T, box *sandbox, spec treesync.Spec, name string, times int64) treesync.Spec {
	var opens, rewrites atomic.Int64
	return intercepted(box, spec, func(op, path string) error {
		if path == name && op == "open" {
			opens.Add(1)
		}
		if path == name && op == "read" && rewrites.Load() < min(times, opens.Load()) {
			rewrites.Store(opens.Load())
			info := box.Info(name)
			require.NoError(t, os.WriteFile(box.Path(name), []byte(noise(byte(opens.Load()), int(info.Size)+1)), 0o644))
		}
		return nil
	})
}

func TestAFileThatChangesWhileItIsReadIsTriedAgain(t *testing.T) {
	for _, name := range []string{"src/b", "src/c"} {
		outdated(t, func(t *testing.T, box *sandbox, spec treesync.Spec) {
			box.Write(tree{name: noise(9, int(box.Info(name).Size)+1)})
			before := box.Fingerprint("out")
			_, err := treesync.Sync(t.Context(), rewriting(t, box, spec, name, 1000))
			require.ErrorContains(t, err, "kept changing")
			require.Equal(t, before, box.Fingerprint("out"))

			mustSync(t, rewriting(t, box, spec, name, 2))
			requireFresh(t, box, spec)
		})
	}
}

// onceWriting returns a spec that does something after the plan is made, and before any entry is written.
func onceWriting(box *sandbox, spec treesync.Spec, do func()) treesync.Spec {
	return intercepted(box, spec, func(op, path string) error {
		if op == "create" && strings.HasPrefix(path, "out/") {
			do()
		}
		return nil
	})
}

func TestAFileThatVanishesIsLeftOutWithAWarning(t *testing.T) {
	outdated(t, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		racing := onceWriting(box, spec, func() { box.Remove("src/a") })
		var warnings []string
		racing.OnWarning = func(warning treesync.Warning) { warnings = append(warnings, warning.Message) }
		_, changes := mustSync(t, racing)
		require.Equal(t, []string{"- a"}, changes)
		require.Len(t, warnings, 1)
		require.Contains(t, warnings[0], "vanished")
		requireFresh(t, box, spec)
	})
}

func TestASourceThatVanishesLeavesTheOldArchive(t *testing.T) {
	outdated(t, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		before := box.Fingerprint("out")
		_, err := treesync.Sync(t.Context(), onceWriting(box, spec, func() { box.Remove("src") }))
		require.Error(t, err)
		require.Equal(t, before, box.Fingerprint("out"))
	})
}

func TestNothingIsCarriedOverFromAnArchiveThatChangesMeanwhile(t *testing.T) {
	outdated(t, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		damaged := bytesOf(t, box, spec.Into)
		damaged[len(damaged)/2]++
		mustSync(t, onceWriting(box, spec, func() { box.Write(tree{spec.Into: string(damaged)}) }))
		requireFresh(t, box, spec)
	})
}

func TestAPreparedPlanChangesNoEntryThatItDidNotList(t *testing.T) {
	outdated(t, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		plan, err := treesync.Prepare(t.Context(), spec)
		require.NoError(t, err)
		defer func() { require.NoError(t, plan.Close()) }()
		require.Equal(t, []treesync.Change{{Op: treesync.OpUpdate, Path: "a", Type: treesync.TypeFile}}, slices.Collect(plan.Changes()))
		box.Write(tree{"src/d": "edited later"})
		_, _ = plan.Apply(t.Context()) // A zip has the entry to carry over. A tar does not, and fails.
		require.Equal(t, "d", contentsOf(t, box, spec.Into)["d"])
	})
}

func TestAFileIsReadToItsEndWhateverSizeItReports(t *testing.T) {
	want, err := os.ReadFile("/proc/version")
	if err != nil {
		t.Skip("there is no /proc")
	}
	eachFormat(t, tree{}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.From[0].Path = "/proc/version"
		mustSync(t, spec)
		require.Equal(t, tree{"version": string(want)}, contentsOf(t, box, spec.Into))
		result, _ := mustSync(t, spec)
		require.False(t, result.Changed())
	})
}

func TestProgressEndsAtItsTotals(t *testing.T) {
	outdated(t, func(t *testing.T, _ *sandbox, spec treesync.Spec) {
		var last treesync.Progress
		spec.OnProgress = func(progress treesync.Progress) { last = progress }
		mustSync(t, spec)
		last.Elapsed = 0
		require.Equal(t, treesync.Progress{Files: 1, TotalFiles: 1, Bytes: 2, TotalBytes: 2, Done: true}, last)
	})
}

func TestAWatcherLeavesOutWhatAPatternJustMisses(t *testing.T) {
	box := holding(t, treetest.Native, tree{"a": "", "d/": ""})
	spec := packing(box, "a.zip")
	spec.Exclude = []string{".env"}
	passes, held := make(chan error, 100), make(chan string, 100)
	spec.OnWarning = func(warning treesync.Warning) { held <- warning.Message }
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() {
		passes <- treesync.Watch(ctx, spec, treesync.WatchOptions{OnSync: func(_ treesync.Result, err error) { passes <- err }})
	})
	require.NoError(t, <-passes)

	box.Write(tree{"src/d/.env": "secret"})
	require.Contains(t, <-held, "left as they are")
	box.Write(tree{"src/b": ""})
	for !slices.Contains(namesOf(t, box, "a.zip"), "b") {
		require.NoError(t, <-passes)
	}
	require.Equal(t, []string{"a", "b", "d/"}, namesOf(t, box, "a.zip"))
}
