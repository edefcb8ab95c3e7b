package watch

import (
	"errors"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// maxQueued bounds the events that wait to be looked at. More count as an overflow.
const maxQueued = 1 << 16

// addWatch is a variable so that tests can see the watches, and make them fail.
var addWatch = (*notifier).Add

// notifier queues what fsnotify reports. It reads both channels in a goroutine
// that does nothing else, because Add deadlocks while an error is unread.
type notifier struct {
	*fsnotify.Watcher
	// ready holds a token while there is something to take.
	ready    chan struct{}
	draining sync.WaitGroup

	mu     sync.Mutex
	events []fsnotify.Event
	lost   bool
}

func newNotifier() (*notifier, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	n := &notifier{Watcher: watcher, ready: make(chan struct{}, 1)}
	n.draining.Go(n.drain)
	return n, nil
}

func (n *notifier) drain() {
	for events, errs := n.Events, n.Errors; events != nil || errs != nil; {
		select {
		case event, open := <-events:
			if !open {
				events = nil
				continue
			}
			n.queue(event, false)
		case err, open := <-errs:
			if !open {
				errs = nil
			} else if !errors.Is(err, syscall.EINVAL) { // That is a watch that was gone already.
				n.queue(fsnotify.Event{}, true)
			}
		}
	}
}

func (n *notifier) queue(event fsnotify.Event, lost bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch last := len(n.events) - 1; {
	case lost || len(n.events) >= maxQueued:
		n.lost = true
	case last < 0 || n.events[last] != event:
		n.events = append(n.events, event)
	}
	select {
	case n.ready <- struct{}{}:
	default:
	}
}

// take empties the queue, and says whether events were lost.
func (n *notifier) take() (events []fsnotify.Event, lost bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	events, lost, n.events, n.lost = n.events, n.lost, nil, false
	return events, lost
}

func (n *notifier) close() {
	_ = n.Close() // Nothing could be done about an error.
	n.draining.Wait()
}
