package watch_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

func TestRandomChurnConverges(t *testing.T) {
	seeds := uint64(8)
	if onWindows {
		seeds = 3 // Each takes long under Wine.
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRig(t, tree{"src/anchor": "", "outside/": ""})
			r.options.Debounce = []time.Duration{-1, time.Millisecond, 0}[seed%3]
			if seed%2 == 0 && !onKqueue { // kqueue needs them for the events that it loses.
				r.putOffRoutinePasses()
			}
			if underWine() {
				r.options.Poll = 10 * tick // Wine loses events of directories that come and go quickly.
			}
			r.start()
			c := churner{rig: r, Rand: rand.New(rand.NewPCG(seed, 0))}
			for range 2 {
				for range 150 {
					c.change()
					c.pause()
				}
				if underWine() {
					// A deleted file stays in src until the pass that has it open is over.
					before := r.passes()
					r.until("the next poll", func() bool { return r.passes() > before+1 })
				}
				r.awaitMirror()
			}
			if underWine() {
				return
			}

			// A full pass would hide a lost watch, so only events may bring these across.
			r.awaitRest()
			require.NoError(t, r.tuning.Probe.PutOffRoutinePasses(t.Context()))
			passes := r.fullPasses()
			for dir := range r.Read("src") {
				if strings.HasSuffix(dir, "/") {
					// kqueue loses a write just after a creation, which is left to a full pass.
					r.Write(tree{"probe": dir})
					r.Rename("probe", "src/"+dir+"probe")
				}
			}
			r.awaitMirror()
			if !onKqueue { // There, a directory with a dangling link is polled.
				require.Equal(t, passes, r.fullPasses())
			}
		})
	}
}

// awaitMirror waits until dst equals src, modes included.
func (r *rig) awaitMirror() {
	r.t.Helper()
	want := r.Read("src")
	r.await(want)
	for name := range want {
		r.awaitMode("dst/"+name, r.Info("src/"+name).Perm)
	}
}

// churner changes a tree with few names, so that the changes run into each other.
type churner struct {
	*rig
	*rand.Rand
}

func (c churner) somePath(top string) string {
	for range 1 + c.IntN(3) {
		top = path.Join(top, string(rune('a'+c.IntN(3))))
	}
	return c.Path(top)
}

// change ignores errors, which come of asking the impossible: a file below a file, say.
func (c churner) change() {
	at, text := c.somePath("src"), []byte(fmt.Sprintf("%03d", c.IntN(1000)))
	switch c.IntN(12) {
	case 0, 1, 2:
		_ = os.MkdirAll(filepath.Dir(at), 0o755)
		_ = os.WriteFile(at, text, 0o644)
	case 3:
		_ = os.MkdirAll(at, 0o755)
	case 4:
		c.insist(func() error { return os.WriteFile(c.Path("src/save.tmp"), text, 0o644) })
		_ = os.Rename(c.Path("src/save.tmp"), at)
	case 5, 6:
		_ = os.Rename(at, c.somePath("src"))
	case 7:
		_ = os.RemoveAll(at)
	case 8:
		_ = os.RemoveAll(at)
		if treetest.HasLinks(c.t) {
			_ = os.Symlink("nowhere/"+string(text), at)
		}
	case 9:
		_ = os.Chmod(at, 0o700|os.FileMode(c.IntN(0o100)))
	case 10:
		_ = os.Rename(at, c.somePath("outside"))
	case 11:
		_ = os.Rename(c.somePath("outside"), at)
	}
}

// pause now and then lets a quick pass, or a full one, start among the changes.
func (c churner) pause() {
	switch n := c.IntN(100); {
	case n < 3:
		time.Sleep(time.Duration(145+c.IntN(40)) * time.Millisecond)
	case n < 30:
		time.Sleep(time.Duration(c.IntN(3000)) * time.Microsecond)
	}
}
