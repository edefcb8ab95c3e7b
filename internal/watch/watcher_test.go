package watch

import (
	"context"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/pathtree"
)

// passLog is a Syncer that only lists its passes.
type passLog struct {
	Syncer
	passes []string
}

func (l *passLog) Quick(context.Context, *Pass, pathtree.Tree) { l.passes = append(l.passes, "quick") }

func (l *passLog) Full(context.Context, *Pass) Outcome {
	l.passes = append(l.passes, "full")
	return Succeeded
}

// Otherwise the last change of a burst could have no full pass, and no command, after it.
func TestAQuickPassThatIsPendingRunsBeforeTheFullOne(t *testing.T) {
	log := &passLog{}
	w := newWatcher(log, Options{Debounce: time.Hour, QuickPasses: true})
	w.stale, w.cleared = false, true
	w.full.note(time.Now().Add(-5 * time.Hour))
	w.note(news{relevant: true, paths: []string{"f"}})

	w.runWhatIsDue(t.Context())
	<-w.running
	assert.Equal(t, []string{"quick", "full"}, log.passes)
	assert.Zero(t, w.quickDue())
}

func TestTooManyQueuedEventsCountAsLost(t *testing.T) {
	n := &notifier{ready: make(chan struct{}, 1)}
	for i := range maxQueued + 1 {
		n.queue(fsnotify.Event{Op: fsnotify.Op(1 + i%2)}, false)
	}
	events, lost := n.take()
	assert.Len(t, events, maxQueued)
	assert.True(t, lost)

	n.queue(fsnotify.Event{Op: fsnotify.Write}, false)
	n.queue(fsnotify.Event{Op: fsnotify.Write}, false)
	events, lost = n.take()
	assert.Len(t, events, 1, "a repeated event is queued once")
	assert.False(t, lost)
}
