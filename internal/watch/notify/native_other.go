//go:build !windows

package notify

import (
	"errors"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// fsnotifier is a Notifier on fsnotify.
type fsnotifier struct {
	*fsnotify.Watcher
	closed   chan struct{}
	draining sync.WaitGroup
}

// OpenNative opens this system's notifier.
func OpenNative(sink Sink) (Notifier, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	n := &fsnotifier{Watcher: watcher, closed: make(chan struct{})}
	n.draining.Go(func() { n.drain(sink) })
	return n, nil
}

// drain has a goroutine of its own, because Add deadlocks while an error is unread.
// It does not wait for the channels to close: on kqueue, their sender can be stuck for good.
func (n *fsnotifier) drain(sink Sink) {
	for {
		select {
		case <-n.closed:
			return
		case event := <-n.Events:
			sink(event)
		case err := <-n.Errors:
			if !errors.Is(err, syscall.EINVAL) { // That is a watch that was gone already.
				sink(Lost)
			}
		}
	}
}

func (n *fsnotifier) Close() error {
	close(n.closed)
	n.draining.Wait()
	return n.Watcher.Close()
}
