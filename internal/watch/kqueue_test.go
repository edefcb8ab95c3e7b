package watch_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

// These tests put the logic for kqueue on top of whatever this system has.

func TestKqueuePollsBeforeDescriptorsRunOut(t *testing.T) {
	for name, c := range map[string]struct {
		system, sysctl string
		before, later  tree
	}{
		"at the start":     {"darwin", "kern.maxfilesperproc", manyFiles("src/d", 40), nil},
		"by a new folder":  {"freebsd", "kern.maxfilesperproc", manyFiles("new", 40), nil},
		"by growing files": {"openbsd", "kern.maxfiles)", tree{"src/d/": ""}, manyFiles("src/d", 40)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.before)
			r.Write(tree{"src/a": "1", "new/": ""})
			r.spec.Include = []string{"**/a"} // Excluded files take descriptors too.
			r.tuning.System, r.tuning.Descriptors = c.system, 90
			r.start()
			r.Rename("new", "src/new")
			r.Write(c.later)
			r.until("the warning", func() bool { return len(r.warnings.all()) > 0 })
			r.Write(tree{"src/a": "2"})
			r.await(tree{"a": "2"})

			require.Len(t, r.warnings.all(), 1)
			require.Equal(t, treesync.WarnPolling, r.warnings.all()[0].Kind)
			require.Contains(t, r.warnings.all()[0].Message, "ulimit -n")
			require.Contains(t, r.warnings.all()[0].Message, c.sysctl)
		})
	}
}

func TestKqueuesDescriptorsAreGivenBack(t *testing.T) {
	r := newRig(t, manyFiles("src/0", 20))
	r.spec.Gitignore = true
	r.tuning.System, r.tuning.Descriptors = "darwin", 90
	r.start()
	r.Rename("src/0", "src/1")
	r.settle(r.Read("src"))
	r.Write(tree{"src/.gitignore": ""}) // All watches are placed anew.
	r.settle(r.Read("src"))
	require.Empty(t, r.warnings.all())
}

func TestKqueuesLostEventsAreFoundByASweep(t *testing.T) {
	r := newRig(t, tree{"src/a": ""})
	r.tuning.System, r.tuning.Descriptors, r.tuning.Interval = "darwin", 900, tick
	r.losing.Store(true)
	r.start()
	r.Write(tree{"src/d/f": "1"})
	r.await(tree{"a": "", "d/f": "1"})
	r.until("the new directory's watch", func() bool { return len(r.watches()) == 2 })
}
