package proof

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// stateOf describes all that an undo must bring back: bytes, links, modes and the times of files.
func stateOf(box *treetest.Sandbox, dir string) treetest.Tree {
	state := box.Read(dir)
	for path, content := range state {
		info := box.Info(dir + "/" + path)
		if len(content) > 20 && !strings.HasPrefix(content, link) {
			content = content[:20]
		}
		if info.Type == fsys.File {
			content += fmt.Sprint(" ", info.Size, " ", info.Modified.UnixNano())
		}
		state[path] = fmt.Sprint(content, " ", info.Perm)
	}
	return state
}

func undoable(box *treetest.Sandbox) treesync.Spec {
	spec := box.Spec()
	spec.CacheDir, spec.TrashDir, spec.Jobs = box.Path("cache"), box.Path("trash"), 1
	spec.Force, spec.AllowEmpty = true, true
	return spec
}

// editor makes random edits to a tree. No two versions of any file have the same content or time.
type editor struct {
	*treetest.Sandbox
	t        *rapid.T
	versions int
}

var editedPaths = []string{"a", "b", "a/x", "d", "d/x", "d/y", "d/x/z", "e/big", "e/y"}

func (e *editor) clearWayTo(side, path string) {
	for other := range e.Read(side) {
		isAbove := strings.HasPrefix(path, other+"/")
		if isAbove || strings.TrimSuffix(other, "/") == path {
			e.Remove(side + "/" + strings.TrimSuffix(other, "/"))
		}
	}
}

func (e *editor) edit(side string) {
	path := rapid.SampledFrom(editedPaths).Draw(e.t, "path")
	at := side + "/" + path
	tree := e.Read(side)
	content, isFile := tree[path]
	_, isDir := tree[path+"/"]
	isFile = isFile && !strings.HasPrefix(content, link)
	e.versions++
	switch kind := rapid.SampledFrom([]string{"write", "write", "remove", "mkdir", "link", "chmod", "rename"}).Draw(e.t, "edit"); {
	case kind == "remove":
		e.clearWayTo(side, path)
	case kind == "chmod" && isFile:
		e.Chmod(at, rapid.SampledFrom([]fs.FileMode{0o600, 0o644, 0o755}).Draw(e.t, "mode"))
	case kind == "chmod" && isDir:
		e.Chmod(at, rapid.SampledFrom([]fs.FileMode{0o700, 0o750, 0o755}).Draw(e.t, "mode"))
	case kind == "rename" && (isFile || isDir):
		e.Rename(at, fmt.Sprint(side, "/moved", e.versions))
	case kind == "mkdir":
		e.clearWayTo(side, path)
		e.Write(treetest.Tree{at + "/": ""})
	case kind == "link" && treetest.HasLinks(nil):
		e.clearWayTo(side, path)
		e.Write(treetest.Tree{at: fmt.Sprint(link, "target", e.versions)})
	default:
		e.clearWayTo(side, path)
		content := fmt.Sprintf("%s %04d", side, e.versions)
		if strings.HasSuffix(path, "big") { // Such a file is compared, and moved, if it is renamed by itself.
			content = strings.Repeat(content, 10_000)
		}
		e.Write(treetest.Tree{at: content})
		e.Touch(at, time.Unix(1_600_000_000+int64(e.versions)*10, 100))
	}
}

// TestUndoFindsEachEarlierState edits both sides, and then takes run after run back. Before
// each undo, it puts the destination back as the run had left it, as far as it was edited.
func TestUndoFindsEachEarlierState(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		e := &editor{Sandbox: treetest.New(t, treetest.Native), t: t}
		e.Write(treetest.Tree{"src/e/big": strings.Repeat("big", 30_000), "src/d/y": "y", "dst/": ""})
		spec := undoable(e.Sandbox)
		if rapid.IntRange(0, 3).Draw(t, "has no cache") == 0 {
			spec.CacheDir = ""
		}
		type run struct{ before, after treetest.Tree }
		var runs []run
		for range rapid.IntRange(1, 5).Draw(t, "runs") {
			sides := rapid.SampledFrom([][]string{{"src"}, {"src"}, {"src", "dst"}}).Draw(t, "sides")
			for range rapid.IntRange(1, 4).Draw(t, "edits") {
				e.edit(rapid.SampledFrom(sides).Draw(t, "side"))
			}
			if rapid.Bool().Draw(t, "waits for the record") {
				e.Age("src")
			}
			mode := rapid.IntRange(0, 2).Draw(t, "order")
			spec.DeleteFirst, spec.AllOrNothing = mode == 1, mode == 2
			before := stateOf(e.Sandbox, "dst")
			result, err := treesync.Sync(context.Background(), spec)
			require.NoError(t, err)
			require.Equal(t, stateOf(e.Sandbox, "src"), stateOf(e.Sandbox, "dst"))
			require.Equal(t, result.Changed(), result.Run != "", "just a run that changes something has an ID")
			if result.Changed() {
				runs = append(runs, run{before, stateOf(e.Sandbox, "dst")})
			}
		}
		for _, r := range slices.Backward(runs) {
			now := stateOf(e.Sandbox, "dst")
			_, err := treesync.UndoSpec(context.Background(), spec)
			if !maps.Equal(now, r.after) {
				requireNothingLost(t, e.Sandbox, now) // It was edited by hand after this run.
				continue
			}
			require.NoError(t, err)
			require.Equal(t, r.before, stateOf(e.Sandbox, "dst"))
		}
	})
}

// requireNothingLost checks that each file and link of an earlier state is in the destination or in the trash.
func requireNothingLost(t require.TestingT, box *treetest.Sandbox, earlier treetest.Tree) {
	contentOf := func(state string) string { return strings.Fields(state)[0] + " " + strings.Fields(state)[1] }
	found := map[string]bool{}
	dirs := []string{"dst"}
	for _, folder := range treesync.ListTrash(box.Path("trash")) {
		dirs = append(dirs, box.Relative(folder.Path))
	}
	for _, dir := range dirs {
		for path, state := range stateOf(box, dir) {
			if !strings.HasSuffix(path, "/") && !strings.Contains(path, fsys.TempPrefix) {
				found[contentOf(state)] = true
			}
		}
	}
	for path, state := range earlier {
		if !strings.HasSuffix(path, "/") && !strings.Contains(path, fsys.TempPrefix) {
			require.True(t, found[contentOf(state)], "%s, which was %q, is lost", path, state)
		}
	}
}

// dieDuring, in the environment, makes the test binary run a deathOrder instead of the tests.
const dieDuring = "TREESYNC_TEST_DIE_DURING"

// deathOrder is a sync or an undo that ends at one of its operations, with no clean-up at all.
type deathOrder struct {
	Root                       string
	At                         int
	Undoes, AllOrNothing       bool
	DeleteFirst, IsOtherVolume bool
}

const exitDied = 77

// run calls strike at the chosen operation.
func (o deathOrder) run(ctx context.Context, strike func() error) (wasStruck bool, err error) {
	box := &treetest.Sandbox{Root: o.Root, Files: afero.NewOsFs()}
	count := 0
	box.Intercept(func(op, _ string) error {
		count++
		if count == o.At {
			return strike()
		}
		if o.IsOtherVolume && (op == "link" || op == "move") {
			return syscall.EXDEV
		}
		return nil
	})
	spec := undoable(box)
	spec.AllOrNothing, spec.DeleteFirst = o.AllOrNothing, o.DeleteFirst
	if o.IsOtherVolume {
		spec.CacheDir = "" // So that every file is foreign, and is saved by a copy.
	}
	if o.Undoes {
		_, err = treesync.UndoSpec(ctx, spec)
	} else {
		_, err = treesync.Sync(ctx, spec)
	}
	return o.At > 0 && count >= o.At, err
}

func runUntilDeath(encoded string) {
	var order deathOrder
	if err := json.Unmarshal([]byte(encoded), &order); err != nil {
		panic(err)
	}
	if _, err := order.run(context.Background(), func() error { os.Exit(exitDied); return nil }); err != nil {
		panic(err)
	}
	os.Exit(0)
}

// suffer runs the order with a fault, a signal or a kill, and reports whether it came to that.
func (o deathOrder) suffer(t *testing.T, how string) bool {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if how != "kill" {
		wasStruck, err := o.run(ctx, func() error {
			if how == "cancel" {
				cancel()
				return nil
			}
			return syscall.EIO
		})
		require.True(t, wasStruck || err == nil, "%v", err)
		return wasStruck
	}
	encoded, err := json.Marshal(o)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	command := exec.Command(self)
	command.Env = append(os.Environ(), dieDuring+"="+string(encoded), "GORACE=atexit_sleep_ms=0")
	output, err := command.CombinedOutput()
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	require.True(t, err == nil || (hasExited && exit.ExitCode() == exitDied), "%v: %s", err, output)
	return err != nil
}

// deploy leaves a destination that the next sync changes in every way, own copies and foreign files alike.
func deploy(t *testing.T, o deathOrder, box *treetest.Sandbox) {
	box.Write(treetest.Tree{
		"src/page": "page 1", "src/old/a": "a 1", "src/old/b": "b 1", "src/gone/deep/c": "c 1",
		"src/mode": "mode 1", "src/kind": "kind 1", "src/dir/x": "x 1", "src/locked/f": "f 1", "dst/": "",
	})
	box.Chmod("src/locked", 0o555)
	box.Age("src")
	o.At, o.Undoes = 0, false
	_, err := o.run(t.Context(), nil)
	require.NoError(t, err)
	for _, path := range []string{"src/page", "src/gone", "src/kind", "src/dir"} {
		box.Remove(path)
	}
	box.Rename("src/old", "src/new")
	box.Chmod("src/mode", 0o444)
	box.Write(treetest.Tree{
		"src/page": "page 22", "src/fresh/f": "f 2", "src/kind/k": "k 2", "src/dir": "dir 2", "src/edited": "edited 2", "src/locked/f": "f 22",
		"dst/mine": "mine 0", "dst/edited": "edited 00", "dst/gone/mine": "mine 00",
	})
}

func TestNothingIsLostWhereverASyncOrAnUndoStops(t *testing.T) {
	orders := map[string]deathOrder{
		"sync":                          {},
		"sync, all or nothing":          {AllOrNothing: true},
		"sync, deleting first":          {DeleteFirst: true},
		"sync, trash on another volume": {IsOtherVolume: true},
		"undo":                          {Undoes: true},
		"undo, trash on another volume": {Undoes: true, IsOtherVolume: true},
	}
	for name, order := range orders {
		for _, how := range []string{"fail", "cancel", "kill"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				t.Parallel()
				order := order
				order.At = 1
				for stopAndGoOn(t, order, how) {
					order.At += treetest.Effort(97, 23, 1)
				}
				require.Greater(t, order.At, 90, "the operations are being counted")
			})
		}
	}
}

// stopAndGoOn reports whether the run had the operation at which it is to stop.
func stopAndGoOn(t *testing.T, order deathOrder, how string) bool {
	box := treetest.New(t, treetest.Native)
	order.Root = box.Root
	deploy(t, order, box)
	undisturbed := order
	undisturbed.At = 0
	mustRun := func(undoes bool) {
		t.Helper()
		undisturbed.Undoes = undoes
		_, err := undisturbed.run(t.Context(), nil)
		require.NoError(t, err, "after operation %d", order.At)
	}
	syncs := func() (n int) {
		for _, run := range treesync.ListTrash(box.Path("trash")) {
			if run.Undoes == "" {
				n++
			}
		}
		return n
	}
	before, after := stateOf(box, "dst"), stateOf(box, "src")
	if order.Undoes {
		mustRun(false)
	}
	start := stateOf(box, "dst")
	if !order.suffer(t, how) {
		return false
	}
	requireNothingLost(t, box, start)
	requireNothingLost(t, box, before)
	if !order.Undoes && order.At%2 == 0 { // Otherwise the run is taken back as it stands.
		mustRun(false)
		require.Equal(t, after, stateOf(box, "dst"), "the next sync ends right, after operation %d", order.At)
	}
	for syncs() > 1 {
		mustRun(true)
	}
	require.Equal(t, before, withoutLitter(stateOf(box, "dst"), how), "the undo ends right, after operation %d", order.At)
	requireNothingLost(t, box, start)
	return true
}

// withoutLitter drops the temporary names that a kill leaves for the next run that looks there.
func withoutLitter(state treetest.Tree, how string) treetest.Tree {
	maps.DeleteFunc(state, func(path, _ string) bool { return how != "cancel" && strings.Contains(path, fsys.TempPrefix) })
	return state
}
