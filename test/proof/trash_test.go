package proof

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// history is two trees that are edited by hand and synced. No two versions of any
// file have the same content, which says on which side it was made.
type history struct {
	*treetest.Sandbox
	t        *rapid.T
	versions int
	// byHand holds the versions that were made in the destination, and that no one has since discarded.
	byHand map[string]bool
	// editsInDest counts those that were made since the last sync.
	editsInDest int
	// wasDisturbed says that some run may not have told the record of its copies.
	wasDisturbed bool
}

func (h *history) edit() {
	side := rapid.SampledFrom([]string{"src", "dst"}).Draw(h.t, "side")
	path := rapid.SampledFrom([]string{"a", "b", "a/x", "d/x", "d/y", "d/x/z"}).Draw(h.t, "path")
	for inTheWay, content := range h.Read(side) {
		isAbove := strings.HasPrefix(path, inTheWay+"/")
		if isAbove || inTheWay == path || strings.HasPrefix(inTheWay, path+"/") {
			delete(h.byHand, content)
			if inTheWay != path {
				h.Remove(side + "/" + inTheWay)
			}
		}
	}
	h.versions++
	content := fmt.Sprintf("%s %04d", side, h.versions)
	h.Write(treetest.Tree{side + "/" + path: content})
	if rapid.IntRange(0, 3).Draw(h.t, "removes") == 0 {
		h.Remove(side + "/" + path)
	} else if side == "dst" {
		h.byHand[content] = true
		h.editsInDest++
	}
}

// run syncs or undoes, and may fail, be cancelled or die at any operation.
func (h *history) run() {
	spy := *h.Sandbox
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	d := rapid.SampledFrom(disturbances).Draw(h.t, "disturbance")
	n := rapid.SampledFrom([]int64{0, 1}).Draw(h.t, "disturbed") * rapid.Int64Range(40, 220).Draw(h.t, "at")
	refusesLinks := rapid.Bool().Draw(h.t, "trash on another volume")
	var count atomic.Int64
	spy.Intercept(func(op, _ string) error {
		at := count.Add(1)
		if n > 0 && (at == n || (at > n && d.lasting)) {
			h.wasDisturbed = true
			return d.strike(cancel)
		}
		if op == "link" && refusesLinks {
			return syscall.EXDEV
		}
		return nil
	})
	spec := spy.Spec()
	spec.CacheDir, spec.TrashDir, spec.Jobs = h.Path("cache"), h.Path("trash"), 1
	spec.Force, spec.AllowEmpty = true, true
	spec.DeleteFirst, spec.NoTimes = rapid.Bool().Draw(h.t, "delete first"), rapid.Bool().Draw(h.t, "no times")

	if rapid.IntRange(0, 4).Draw(h.t, "undoes") == 0 {
		h.wasDisturbed = true // It brings foreign files back.
		_, _ = treesync.UndoSpec(ctx, spec)
		return
	}
	result, err := treesync.Sync(ctx, spec)
	require.True(h.t, h.wasDisturbed || result.Trashed <= h.editsInDest, "an own copy is reported as foreign")
	h.editsInDest = 0
	if err == nil {
		require.Equal(h.t, h.Read("src"), h.Read("dst"))
	}
	require.True(h.t, err == nil || h.wasDisturbed, "%v", err)
}

func TestNothingThatWasMadeByHandIsLost(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		h := &history{Sandbox: treetest.New(t, treetest.Native), t: t, byHand: map[string]bool{}}
		h.Write(treetest.Tree{"src/": "", "dst/": ""})
		for range 4 {
			for range rapid.IntRange(1, 4).Draw(t, "edits") {
				h.edit()
			}
			h.run()

			var inTrash []string
			for _, folder := range treesync.ListTrash(h.Path("trash")) {
				inTrash = slices.AppendSeq(inTrash, maps.Values(h.Read(h.Relative(folder.Path))))
			}
			found := slices.AppendSeq(slices.Clone(inTrash), maps.Values(h.Read("dst")))
			for version := range h.byHand {
				require.Contains(t, found, version)
			}
		}
	})
}
