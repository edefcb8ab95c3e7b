package watch

import (
	"sync"

	"github.com/fsnotify/fsnotify"
)

// maxQueued bounds the events that wait to be looked at. More count as lost.
const maxQueued = 1 << 16

// eventSink is where a notifier puts what it hears. Its methods never wait for the reader.
type eventSink interface {
	add(event fsnotify.Event)
	// noteLoss says that some events were lost.
	noteLoss()
}

// eventQueue holds events until the tracker takes them.
type eventQueue struct {
	// ready holds a token while there is something to take.
	ready chan struct{}

	mu     sync.Mutex
	events []fsnotify.Event
	lost   bool
}

func newEventQueue() *eventQueue { return &eventQueue{ready: make(chan struct{}, 1)} }

func (q *eventQueue) add(event fsnotify.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	isRepeat := len(q.events) > 0 && q.events[len(q.events)-1] == event
	switch {
	case len(q.events) >= maxQueued:
		q.lost = true
	case !isRepeat:
		q.events = append(q.events, event)
	}
	signal(q.ready)
}

func (q *eventQueue) noteLoss() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lost = true
	signal(q.ready)
}

// take empties the queue, and says whether events were lost.
func (q *eventQueue) take() (events []fsnotify.Event, lost bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	events, lost = q.events, q.lost
	q.events, q.lost = nil, false
	return events, lost
}
