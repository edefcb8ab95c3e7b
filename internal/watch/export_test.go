package watch

import "sync"

// InterceptWatches calls before ahead of each new watch; an error replaces the
// watch. While reading is locked, nothing reads the kernel's queue of events.
func InterceptWatches(before func(path string, reading sync.Locker) error) {
	addWatch = func(n *notifier, path string) error {
		if err := before(path, &n.mu); err != nil {
			return err
		}
		return n.Add(path)
	}
}
