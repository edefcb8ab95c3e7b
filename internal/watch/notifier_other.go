//go:build !windows

package watch

import (
	"errors"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// fsnotifier is a notifier on fsnotify. It reads its channels in goroutines that
// do nothing else, because Add deadlocks while an error is unread.
type fsnotifier struct {
	*fsnotify.Watcher
	draining sync.WaitGroup
}

func openNative(sink eventSink) (notifier, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	n := &fsnotifier{Watcher: watcher}
	n.draining.Go(func() {
		for event := range n.Events {
			sink.add(event)
		}
	})
	n.draining.Go(func() {
		for err := range n.Errors {
			if !errors.Is(err, syscall.EINVAL) { // That is a watch that was gone already.
				sink.noteLoss()
			}
		}
	})
	return n, nil
}

func (n *fsnotifier) Close() error {
	defer n.draining.Wait()
	return n.Watcher.Close()
}
