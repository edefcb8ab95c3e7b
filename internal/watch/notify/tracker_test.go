package notify

import (
	"testing"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
)

// The tests of package watch cover the rest, on real files.

func TestTooManyQueuedEventsCountAsLost(t *testing.T) {
	tracker := &Tracker{events: newMailbox[[]fsnotify.Event]()}
	for i := range maxQueued + 1 {
		tracker.queueEvent(fsnotify.Event{Op: fsnotify.Op(1 + i%2)})
	}
	events := tracker.events.take()
	assert.Len(t, events, maxQueued)
	assert.Equal(t, Lost, events[maxQueued-1])

	write := fsnotify.Event{Op: fsnotify.Write}
	tracker.queueEvent(write)
	tracker.queueEvent(write)
	assert.Equal(t, []fsnotify.Event{write}, tracker.events.take(), "a repeated event is queued once")
}
