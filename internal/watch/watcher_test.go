package watch

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/pathtree"
)

// passLog is a syncer that only lists its passes.
type passLog struct {
	syncer
	passes []string
	// quickEnds is the outcome of each quick pass.
	quickEnds outcome
}

func (l *passLog) describeRoots() string { return "" }

func (l *passLog) quick(context.Context, pathtree.Tree) outcome {
	l.passes = append(l.passes, "quick")
	return l.quickEnds
}

func (l *passLog) full(_ context.Context, request fullRequest) outcome {
	l.passes = append(l.passes, map[bool]string{false: "full", true: "routine"}[request.routine])
	return outcome{}
}

// inSync returns a watcher as it is after its first pass. No time in it passes by itself.
func inSync(log *passLog, c *command) *watcher {
	c.run = func(context.Context) error { return nil }
	w := newWatcher(log, c, options{debounce: time.Hour, quickPasses: true})
	w.outdated, w.approved = false, true
	w.schedule.restedAt = time.Now().Add(time.Hour)
	return w
}

// endBurstOf has a burst of events happen long enough ago to have ended.
func (w *watcher) endBurstOf(ctx context.Context, events eventSummary) {
	w.schedule.current.note(time.Now().Add(-5 * time.Hour))
	events.relevant = true
	w.note(events)
	w.runDuePasses(ctx)
}

func TestWhatTheEndOfABurstLeadsTo(t *testing.T) {
	var many []string
	for i := range maxDirtyPaths + 1 {
		many = append(many, fmt.Sprint(i))
	}
	for name, c := range map[string]struct {
		events    eventSummary
		quickEnds status
		needsFull bool
	}{
		"a save":                   {events: eventSummary{paths: []string{"f"}}},
		"something left to delete": {events: eventSummary{paths: []string{"f"}}, quickEnds: incomplete, needsFull: true},
		"a failure":                {events: eventSummary{paths: []string{"f"}}, quickEnds: failed, needsFull: true},
		"a refusal":                {events: eventSummary{paths: []string{"f"}}, quickEnds: refused, needsFull: true},
		"more than was named":      {events: eventSummary{paths: []string{"f"}, needsFull: true}, needsFull: true},
		"too many paths":           {events: eventSummary{paths: many}, needsFull: true},
	} {
		t.Run(name, func(t *testing.T) {
			log := &passLog{quickEnds: outcome{status: c.quickEnds, changed: true}}
			w := inSync(log, &command{})
			w.endBurstOf(t.Context(), c.events)
			assert.Equal(t, !c.needsFull, w.command.due)
			if c.needsFull {
				w.fullEnded(<-w.running.ended)
				assert.Equal(t, []string{"quick", "full"}, log.passes)
				assert.True(t, w.command.due)
				assert.Zero(t, w.idlePassDue())
				return
			}
			w.runDuePasses(t.Context())
			assert.Nil(t, w.running, "the routine pass is not due yet")
			w.schedule.restedAt = time.Now()
			w.runDuePasses(t.Context())
			w.fullEnded(<-w.running.ended)
			assert.Equal(t, []string{"quick", "routine"}, log.passes)
			assert.Zero(t, w.idlePassDue())
		})
	}
}

func TestAPassThatWroteBesideAQuickOneIsCheckedAtOnce(t *testing.T) {
	w := inSync(&passLog{}, &command{})
	w.startFull(t.Context(), fullRequest{routine: true})
	<-w.running.ended
	w.endBurstOf(t.Context(), eventSummary{paths: []string{"f"}})
	w.fullEnded(outcome{wrote: true})
	assert.True(t, w.needsFull)
	assert.NotZero(t, w.burstEnd())
}

func TestARestartWaitsForQuietWithoutACeiling(t *testing.T) {
	w := inSync(&passLog{quickEnds: outcome{changed: true}}, &command{isServer: true, everStarted: true})
	assert.Zero(t, w.restartDue())
	before := time.Now()
	w.endBurstOf(t.Context(), eventSummary{paths: []string{"f"}})
	assert.WithinRange(t, w.restartDue(), before.Add(300*time.Millisecond), time.Now().Add(300*time.Millisecond))
	w.note(eventSummary{relevant: true, paths: []string{"g"}})
	assert.Zero(t, w.restartDue())
}

func TestAPolledRestartWaitsForAPassThatFindsQuiet(t *testing.T) {
	log := &passLog{}
	w := inSync(log, &command{isServer: true, everStarted: true, changed: true, due: true})
	w.poll, w.began, w.lastChange = time.Hour, time.Now().Add(-time.Minute), time.Now().Add(-time.Second)
	w.runDueCommand(t.Context())
	assert.Nil(t, w.command.ended)
	w.fullEnded(<-w.running.ended)
	w.runDueCommand(t.Context())
	assert.NotNil(t, w.command.ended)
	assert.Equal(t, []string{"full"}, log.passes)
	w.command.finish()
}

func TestPollingDoesNotBackOffWhileASourceIsMissing(t *testing.T) {
	w := inSync(&passLog{}, &command{})
	w.poll = time.Millisecond
	for range 5 {
		w.running = &fullPass{}
		w.fullEnded(outcome{status: refused, lacksSource: true})
	}
	assert.Equal(t, firstRetry, w.schedule.backoff)
}

func TestTooManyQueuedEventsCountAsLost(t *testing.T) {
	q := newEventQueue()
	for i := range maxQueued + 1 {
		q.add(fsnotify.Event{Op: fsnotify.Op(1 + i%2)})
	}
	events, lost := q.take()
	assert.Len(t, events, maxQueued)
	assert.True(t, lost)

	q.add(fsnotify.Event{Op: fsnotify.Write})
	q.add(fsnotify.Event{Op: fsnotify.Write})
	events, lost = q.take()
	assert.Len(t, events, 1, "a repeated event is queued once")
	assert.False(t, lost)
}

func TestEditorsFilesAreKnownByName(t *testing.T) {
	for _, name := range []string{
		"a.go~", ".a.go.swp", ".a.go.swo", ".a.go.swx", ".a.go.swpx", "a.swp", "4913", "#a.go#", ".#a.go", "a.go___jb_tmp___",
		".goutputstream-X1Y2Z3", ".a.go.kate-swp", ".subl3f2.tmp", "a.js.crswap", ".~lock.a.odt#", "~$a.docx",
	} {
		assert.True(t, editorFile.MatchString(name), name)
	}
	for _, name := range []string{"a.go", "movie.swf", ".swcrc", "app.sw.js", "49130", "#a", "a~b", "data.tmp", ".env"} {
		assert.False(t, editorFile.MatchString(name), name)
	}
}
