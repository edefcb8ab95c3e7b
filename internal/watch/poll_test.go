package watch_test

import (
	"embed"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

//go:embed testdata/theme
var theme embed.FS

func TestPollNeedsNoWatchAndReportsOnlyChanges(t *testing.T) {
	r := newRig(t, tree{"src/f": "1", "src/old": ""})
	r.options.Poll = 2 * tick
	r.start()
	r.until("some polls", func() bool { return r.passes() > 5 })
	require.Len(t, r.results.all(), 1)
	r.Write(tree{"src/f": "2", "src/d/g": ""})
	r.Remove("src/old")
	r.await(tree{"f": "2", "d/g": ""})
	require.Empty(t, r.watches())
}

func TestPollHoldsTheDestinationWhileTheSourceIsGone(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.options.Poll = 2 * tick
	r.start()
	r.Rename("src", "old")
	r.requireHeld(treesync.ErrSourceMissing, tree{"f": "1"})
	r.Write(tree{"src/g": "2"})
	r.await(tree{"g": "2"})
}

func TestAFilesystemInMemoryIsPolled(t *testing.T) {
	t.Parallel()
	r := rigOn(t, treetest.Memory, tree{"src/f": "1", "src/old": ""})
	r.start()
	r.Write(tree{"src/f": "2"})
	r.Remove("src/old")
	r.await(tree{"f": "2"})
}

func TestAnFSIsPolledBesideAWatchedSource(t *testing.T) {
	r := newRig(t, tree{"src/f": "1", "other/g": "1"})
	r.spec.From = append(r.spec.From, treesync.Source{FS: os.DirFS(r.Path("other"))})
	r.start()
	r.Write(tree{"other/g": "2"})
	r.await(tree{"f": "1", "g": "2"})
	require.Equal(t, []string{"src"}, r.watches())
}

func TestAnEmbeddedThemeUnderProjectFiles(t *testing.T) {
	r := newRig(t, tree{"src/page.html": "mine"})
	r.spec.From = []treesync.Source{{FS: theme, Path: "testdata/theme"}, {Path: "src"}}
	r.spec.Duplicates = treesync.DuplicatesLast
	r.start()
	r.Require("dst", tree{"page.html": "mine", "site.css": "theme\n"})
	r.Write(tree{"src/site.css": "mine!\n"})
	r.settle(tree{"page.html": "mine", "site.css": "mine!\n"})
	r.Remove("src/site.css")
	r.await(tree{"page.html": "mine", "site.css": "theme\n"})
}

func TestPollingTakesOverWhenWatchesRunOut(t *testing.T) {
	for name, c := range map[string]struct {
		dir, advice string
		err         error
	}{
		"at the start": {"src/d", "fs.inotify.max_user_watches", syscall.ENOSPC},
		"later":        {"src/new", "fs.inotify.max_user_watches", syscall.ENOSPC},
		"descriptors":  {"src/d", "fs.inotify.max_user_instances", syscall.EMFILE},
		"other errors": {"src/d", syscall.EIO.Error(), syscall.EIO},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tree{"src/d/f": "1"})
			r.system = "linux"
			r.failAt("watch", c.dir, c.err)
			r.start()
			r.Write(tree{"src/new/f": "1"})
			r.await(tree{"d/f": "1", "new/f": "1"})
			before := r.passes()
			r.until("some polls", func() bool { return r.passes() > before+2 })
			r.Write(tree{"src/d/f": "2", "src/new/f": "2"})
			r.await(tree{"d/f": "2", "new/f": "2"})

			warnings := r.warnings.all()
			require.Len(t, warnings, 1)
			require.Equal(t, treesync.WarnPolling, warnings[0].Kind)
			require.Contains(t, warnings[0].Message, c.advice)
		})
	}
}

func TestALimitThatNewWatchesFitIsNoReasonToPoll(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.start()
	first := r.notifier.Load()
	r.traps.add(func(op, _ string) error {
		if op == "watch" && r.notifier.Load() == first {
			return syscall.ENOSPC
		}
		return nil
	})
	r.Write(tree{"src/new/f": "1"})
	r.until("new watches", func() bool { return r.notifier.Load() != first })
	r.settle(tree{"f": "1", "new/f": "1"})
	r.Write(tree{"src/new/f": "2"})
	r.await(tree{"f": "1", "new/f": "2"})
	require.Empty(t, r.warnings.all())
}
