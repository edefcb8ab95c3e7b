package proof

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

const link = treetest.LinkTo

// faultScenario is a sync that is disturbed at each of its operations in turn.
type faultScenario struct {
	name      string
	tree      treetest.Tree
	prepare   func(*treetest.Sandbox)
	adjust    func(*treesync.Spec)
	preserved []string
	want      treetest.Tree
	needsDisk bool
	// mustMeet has operations that the sync must reach on Linux's own handles.
	mustMeet []string
}

// manyFiles returns enough changes for a batch, one of them large enough for the kernel to copy.
func manyFiles(dir string) treetest.Tree {
	tree := treetest.Tree{dir + "large": strings.Repeat("x", 20<<10)}
	for n := range 32 {
		tree[fmt.Sprint(dir, n, "/")] = ""
	}
	return tree
}

var faultScenarios = []faultScenario{
	{
		name: "first copy",
		tree: treetest.Tree{"src/a": "a", "src/d/b": "b", "src/d/e/c": "c", "src/empty/": ""},
		want: treetest.Tree{"a": "a", "d/b": "b", "d/e/c": "c", "empty/": ""},
	},
	{
		name: "update, delete and preserve",
		tree: treetest.Tree{
			"src/grown": "longer", "src/edited": "new", "src/d/same": "same", "src/d/added": "added",
			"dst/grown": "short", "dst/edited": "old", "dst/d/same": "same", "dst/d/stale": "x",
			"dst/gone/deep/x": "x", "dst/gone/mine.keep": "mine", "dst/.git/HEAD": "head", "dst/.treesync-tmp-left+0/x": "x",
		},
		prepare:   func(box *treetest.Sandbox) { box.Chmod("src/d/same", 0o600) },
		adjust:    func(spec *treesync.Spec) { spec.Preserve.Include = []string{"**/*.keep"} },
		preserved: []string{"gone/mine.keep", ".git/HEAD"},
		want:      treetest.Tree{"grown": "longer", "edited": "new", "d/same": "same", "d/added": "added", "gone/mine.keep": "mine", ".git/HEAD": "head"},
	},
	{
		name: "changes of type, with links that lead outside",
		tree: treetest.Tree{
			"outside/precious": "precious", "src/a/x": "x", "src/b": "b", "src/c/precious": "copy", "src/d": "d", "src/l": link + "b",
			"dst/a": "file", "dst/b/in/y": "y", "dst/c": link + "../outside", "dst/d": link + "../outside/precious", "dst/s": link + "../outside",
		},
		want:      treetest.Tree{"a/x": "x", "b": "b", "c/precious": "copy", "d": "d", "l": link + "b"},
		needsDisk: true,
	},
	{
		name: "read-only directories, flushed",
		tree: treetest.Tree{"src/ro/f": "new!", "src/ro/sub/g": "g", "dst/ro/f": "old", "dst/ro/stale/x": "x"},
		prepare: func(box *treetest.Sandbox) {
			for _, dir := range []string{"src/ro/sub", "src/ro", "dst/ro/stale", "dst/ro"} {
				box.Chmod(dir, 0o555)
			}
		},
		adjust: func(spec *treesync.Spec) { spec.Fsync = true },
		want:   treetest.Tree{"ro/f": "new!", "ro/sub/g": "g"},
	},
	{
		name:   "deleting first, with backups",
		tree:   treetest.Tree{"src/f": "new!", "src/t/x": "x", "dst/f": "old", "dst/t": "file", "dst/stale/s": "s"},
		adjust: func(spec *treesync.Spec) { spec.DeleteFirst, spec.BackupDir = true, "backups" },
		want:   treetest.Tree{"f": "new!", "t/x": "x"},
	},
	{
		name:      "with a record",
		tree:      treetest.Tree{"src/same": "same", "src/edited": "new", "src/d/added": "added", "dst/same": "same", "dst/edited": "old"},
		prepare:   func(box *treetest.Sandbox) { box.Age("src") },
		adjust:    func(spec *treesync.Spec) { spec.CacheDir = "cache" },
		want:      treetest.Tree{"same": "same", "edited": "new", "d/added": "added"},
		needsDisk: true,
	},
	{
		name: "all or nothing",
		tree: treetest.Tree{
			"src/f": "new!", "src/same": "same", "src/d/e/new": "new", "src/t/x": "x", "src/u": "u", "src/empty/": "",
			"dst/f": "old", "dst/same": "same", "dst/t": "file", "dst/u/in/y": "y", "dst/stale/deep/s": "s",
		},
		adjust: func(spec *treesync.Spec) { spec.AllOrNothing = true },
		want:   treetest.Tree{"f": "new!", "same": "same", "d/e/new": "new", "t/x": "x", "u": "u", "empty/": ""},
	},
	{
		name:      "a copy within the kernel, and flushes in a batch",
		tree:      manyFiles("src/"),
		prepare:   func(box *treetest.Sandbox) { box.Write(treetest.Tree{"dst/large": "old"}) },
		adjust:    func(spec *treesync.Spec) { spec.Fsync = true },
		want:      manyFiles(""),
		needsDisk: true,
		mustMeet:  []string{"copy-range", "flush-volume"},
	},
	{
		name: "modes that an ACL could widen",
		tree: treetest.Tree{"src/d/new": "new", "src/same": "same", "dst/same": "same"},
		prepare: func(box *treetest.Sandbox) {
			box.Chmod("src/d/new", 0o640)
			box.Chmod("src/same", 0o660)
			box.Chmod("src/d", 0o750)
		},
		want:      treetest.Tree{"d/new": "new", "same": "same"},
		needsDisk: true,
		mustMeet:  []string{"descriptor"},
	},
	{
		name: "several sources, transformed and ignored",
		tree: treetest.Tree{
			"src/v.txt": "@V@", "src/.gitignore": "secret\n", "src/secret": "s", "more/x/lib.jar": "jar",
			"dst/v.txt": "0", "dst/lib/lib.jar": "jar", "dst/lib/old.jar": "old",
		},
		adjust: func(spec *treesync.Spec) {
			spec.From = append(spec.From, treesync.Source{Path: "more", Into: "lib", Flatten: true})
			spec.Tokens, spec.Gitignore = map[string]string{"V": "1"}, true
		},
		want: treetest.Tree{"v.txt": "1", ".gitignore": "secret\n", "lib/lib.jar": "jar"},
	},
}

// disturbance is what happens at the chosen operation.
type disturbance struct {
	name string
	// lasting ones hit every later operation too, as if the process had died.
	lasting bool
	strike  func(cancel context.CancelFunc) error
}

var disturbances = []disturbance{
	{name: "fail", strike: func(context.CancelFunc) error { return syscall.EIO }},
	{name: "cancel", strike: func(cancel context.CancelFunc) error { cancel(); return nil }},
	{name: "die", lasting: true, strike: func(context.CancelFunc) error { return syscall.EIO }},
}

func TestDisturbanceAtEveryOperation(t *testing.T) {
	for _, scenario := range faultScenarios {
		for _, backend := range treetest.Backends {
			for _, d := range disturbances {
				if scenario.needsDisk && backend == treetest.Memory {
					continue
				}
				t.Run(fmt.Sprint(scenario.name, "/", backend, "/", d.name), func(t *testing.T) {
					t.Parallel()
					n, stride := int64(1), int64(treetest.Effort(13, 17, 1))
					if backend == treetest.Native {
						stride = int64(treetest.Effort(13, 3, 1))
					}
					for scenario.disturbAt(t, backend, d, n) {
						n += stride
					}
					require.Greater(t, n, int64(20), "the operations are being counted")
				})
			}
		}
	}
}

// disturbAt reports whether the sync had an nth operation.
func (s faultScenario) disturbAt(t *testing.T, backend treetest.Backend, d disturbance, n int64) bool {
	box := treetest.New(t, backend)
	box.Write(s.tree)
	for path, content := range s.tree {
		if strings.HasPrefix(path, "dst/") && !strings.HasPrefix(content, link) {
			box.Touch(path, time.Unix(1_500_000_000, 0))
		}
	}
	if s.prepare != nil {
		s.prepare(box)
	}
	specOf := func() treesync.Spec {
		spec := box.Spec()
		if spec.Jobs = 1; s.adjust != nil { // One worker makes the nth operation always the same.
			s.adjust(&spec)
		}
		return spec
	}
	clean := specOf()
	old, before := box.Read("dst"), box.Fingerprint("")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var count atomic.Int64
	var struck string
	met := map[string]bool{}
	box.Intercept(func(op, path string) error {
		met[op] = true
		if at := count.Add(1); at == n {
			struck = fmt.Sprintf("after operation %d, %s %s", n, op, path)
		} else if at < n || !d.lasting {
			return nil
		}
		return d.strike(cancel)
	})
	_, err := treesync.Sync(ctx, specOf())
	if struck == "" {
		require.NoError(t, err)
		if runtime.GOOS == "linux" && backend == treetest.Native {
			for _, op := range s.mustMeet {
				// Not every volume reports the errors of a flush of all of it.
				require.True(t, met[op] || (op == "flush-volume" && !syncsWhole(box)), "the sync has no operation %s", op)
			}
		}
		return false
	}

	after, now, want := box.Fingerprint(""), box.Read("dst"), s.want.WithParents()
	isPastUndoing := clean.AllOrNothing && err != nil && isSubset(want, now)
	if clean.AllOrNothing && err != nil && !d.lasting && !isPastUndoing {
		require.Equal(t, old, now, "all or nothing %s", struck)
	}
	require.Equal(t, outsideOutputs(before), outsideOutputs(after), "sources and all outside are untouched %s", struck)
	for _, path := range s.preserved {
		require.Equal(t, before["dst/"+path], after["dst/"+path], "%s is untouched %s", path, struck)
	}
	for path, content := range now {
		if strings.Contains(path, fsys.TempPrefix) {
			_, wasThere := old[path]
			// What is set aside and then cannot be removed is reported, and left to the next run.
			require.True(t, wasThere || d.lasting || isPastUndoing, "%s is litter %s", path, struck)
			continue
		}
		require.True(t, has(old, path, content) || has(want, path, content), "%s is neither old nor new, but %q, %s", path, content, struck)
	}
	for path := range old {
		_, stays := want[path]
		_, isThere := now[path]
		require.True(t, isThere || !stays, "%s has gone missing %s", path, struck)
	}
	if clean.BackupDir != "" {
		requireSaved(t, old, now, box.Read("backups"), struck)
	}
	if !clean.DeleteFirst {
		requireDeletionsLast(t, old, now, want, struck)
	}
	if err == nil {
		// A few faults cost nothing: a copy that cannot be compared is just replaced.
		require.Equal(t, want, now, "a sync that reports success has succeeded %s", struck)
	}
	if ctx.Err() != nil {
		require.ErrorIs(t, err, context.Canceled, struck)
	}
	if _, refused := errors.AsType[*treesync.RefusalError](err); refused {
		require.Equal(t, old, now, "a refusal changes nothing %s", struck)
	}

	_, err = treesync.Sync(t.Context(), clean)
	require.NoError(t, err, "a clean run %s", struck)
	require.Equal(t, want, box.Read("dst"), "a clean run gives the mirror %s", struck)
	clean.DryRun = true
	result, err := treesync.Sync(t.Context(), clean)
	require.NoError(t, err)
	require.False(t, result.Changed(), "the modes are right too %s", struck)
	return true
}

func isSubset(part, whole treetest.Tree) bool {
	for path, content := range part {
		if !has(whole, path, content) {
			return false
		}
	}
	return true
}

func syncsWhole(box *treetest.Sandbox) bool {
	at, err := fsys.Locate(disk.New(), box.Root)
	return err == nil && at.Volume.SyncsWhole
}

func outsideOutputs(tree treetest.Tree) treetest.Tree {
	return outside(outside(outside(tree, "dst/"), "backups/"), "cache/")
}

func has(tree treetest.Tree, path, content string) bool {
	found, ok := tree[path]
	return ok && found == content
}

// requireDeletionsLast checks that no stale entry went before every copy was made.
func requireDeletionsLast(t *testing.T, old, now, want treetest.Tree, struck string) {
	for gone := range old {
		if _, isThere := now[gone]; isThere || strings.Contains(gone, fsys.TempPrefix) {
			continue
		}
		for path, content := range want {
			top, _, _ := strings.Cut(path, "/")
			_, wasFile := old[top]
			_, wasDir := old[top+"/"]
			changesKind := wasFile && top != path || wasDir && top == path
			require.True(t, changesKind || has(now, path, content), "%s was deleted before %s was copied, %s", gone, path, struck)
		}
	}
}

func requireSaved(t *testing.T, old, now, backups treetest.Tree, struck string) {
	saved := maps.Clone(now)
	for path, content := range backups {
		if _, inFolder, _ := strings.Cut(path, "/"); old[inFolder] == content {
			saved[inFolder] = content
		}
	}
	for path, content := range old {
		require.True(t, has(saved, path, content), "%s is neither in place nor saved %s", path, struck)
	}
}
