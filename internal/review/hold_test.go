package review_test

import (
	"context"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

// Each row changes the trees under a running watcher. Other files must go on arriving.
func TestARunningWatcherHoldsBackOnlyWhatANearMissConcerns(t *testing.T) {
	exclude := func(pattern string) func(*spec) { return func(s *spec) { s.Exclude = []string{pattern} } }
	preserve := func(pattern string) func(*spec) { return func(s *spec) { s.Preserve.Include = []string{pattern} } }
	for name, c := range map[string]struct {
		adjust        func(*spec)
		written, want string
		warnings      int
	}{
		"copies":            {exclude("*.env"), "src/d/a.env|src/d/b.env|src/d/c", "d/c", 1},
		"a new directory":   {exclude("cache"), "src/d/c|src/d/cache/x/a|src/d/cache/b", "d/c", 1},
		"deletions":         {preserve("*.db"), "dst/d/e/a.db|dst/d/stale|dst/f/stale", "d/e/a.db", 1},
		"a change of type":  {preserve("*.db"), "dst/d/a.db|dst/d/b|src/d", "d/a.db|d/b", 1},
		"a rule's copies":   {func(s *spec) { s.Matching = []treesync.Matching{{Include: []string{"*.sh"}, FileMode: 0o755}} }, "src/d/a.sh|src/d/c", "d/c", 1},
		"a mistake allowed": {func(s *spec) { s.Exclude, s.Force = []string{"*.env"}, true }, "src/d/a.env", "d/a.env", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box, s := recorded(t, "src/first")
			c.adjust(&s)
			warnings := 0
			s.OnWarning = func(warning treesync.Warning) {
				if warning.Kind == treesync.WarnHeld {
					warnings++
				}
			}
			firstPass := make(chan error, 1)
			ctx, stop := context.WithCancel(t.Context())
			var watcher sync.WaitGroup
			defer watcher.Wait()
			defer stop()
			watcher.Go(func() {
				_ = treesync.Watch(ctx, s, treesync.WatchOptions{OnSync: func(_ treesync.Result, err error) {
					select {
					case firstPass <- err:
					default:
					}
				}})
			})
			require.NoError(t, <-firstPass)

			// The destination's files come first, so that no pass sees the source's without them.
			for _, top := range []string{"dst/", "src/"} {
				part := files(c.written)
				maps.DeleteFunc(part, func(path, _ string) bool { return !strings.HasPrefix(path, top) })
				box.Write(part)
			}
			// A deletion takes a full pass, so each of these waits for one.
			for range 2 {
				box.Write(files("src/passing"))
				require.Eventually(t, func() bool { return exists(box.Path("dst/passing")) }, time.Minute, time.Millisecond)
				require.NoError(t, os.Remove(box.Path("src/passing")))
				require.Eventually(t, func() bool { return !exists(box.Path("dst/passing")) }, time.Minute, time.Millisecond)
			}
			stop()
			watcher.Wait()

			box.Require("dst", files("first|"+c.want))
			require.Equal(t, c.warnings, warnings)
		})
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
