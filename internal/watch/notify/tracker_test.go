package notify

import (
	"testing"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
)

// The tests of package watch cover the rest, on real files.

func TestTooManyQueuedEventsCountAsLost(t *testing.T) {
	q := newQueue()
	for i := range maxQueued + 1 {
		q.Note(fsnotify.Event{Op: fsnotify.Op(1 + i%2)})
	}
	events, lost := q.take()
	assert.Len(t, events, maxQueued)
	assert.True(t, lost)

	q.Note(fsnotify.Event{Op: fsnotify.Write})
	q.Note(fsnotify.Event{Op: fsnotify.Write})
	events, lost = q.take()
	assert.Len(t, events, 1, "a repeated event is queued once")
	assert.False(t, lost)
}
