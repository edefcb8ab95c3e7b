package watch

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/treesync/treesync/internal/report"
)

// command runs the user's command beside the passes, and never twice at once.
// Only the watcher's goroutine uses it.
type command struct {
	// run is nil if there is no command.
	run      func(context.Context) func() error
	isServer bool
	loop     restartLoop

	// changed says that the destination has changed since the command last
	// started, and due that it has been in sync since.
	changed, due bool
	everStarted  bool

	// ended is nil unless the command is running, and is closed when it ends.
	ended    chan struct{}
	cancel   context.CancelFunc
	stopping bool
	// lastError is how the command last ended. It may be read only while ended is nil.
	lastError error
}

func (c *command) notePass(pass outcome) {
	c.changed = c.changed || pass.changed
	if c.isServer && c.everStarted && pass.cause != "" {
		c.loop.noteChange(pass.cause)
	}
}

// noteInSync lets the command run if it has a reason to. A server needs none the first time.
func (c *command) noteInSync() {
	isFirstServer := c.isServer && !c.everStarted
	c.due = c.run != nil && (c.changed || isFirstServer)
}

func (c *command) noteOutOfSync() { c.due = false }

func (c *command) isIdle() bool { return c.ended == nil && !c.due }

// isDone reports whether an idle command has succeeded for the destination as it is.
func (c *command) isDone() bool { return !c.changed && c.lastError == nil }

func (c *command) awaitsRestart() bool { return c.due && c.isServer && c.everStarted && !c.stopping }

// startIfDue starts all but a server that has run before, which waits for restart.
func (c *command) startIfDue(ctx context.Context) {
	if c.due && c.ended == nil && !c.awaitsRestart() {
		c.start(ctx)
	}
}

// restart takes one step: it asks the running server to end or, once it has, starts the next.
func (c *command) restart(ctx context.Context) {
	if c.ended == nil {
		c.start(ctx)
		return
	}
	c.stopping = true
	c.cancel()
}

func (c *command) start(ctx context.Context) {
	ended := make(chan struct{})
	ctx, c.cancel = context.WithCancel(ctx)
	c.changed, c.due = false, false
	c.ended, c.everStarted = ended, true
	c.loop.started, c.loop.changes = time.Now(), 0
	run := c.run(ctx)
	go func() {
		defer close(ended)
		c.lastError = run()
	}()
}

func (c *command) finish() {
	if c.ended != nil {
		c.cancel()
		<-c.ended
		c.ended, c.stopping = nil, false
	}
}

const (
	// A file is taken for the server's own once it has caused this many restarts in a
	// row, or has changed this often while it put one off.
	loopRestarts = 4
	loopChanges  = 25
)

var digits = regexp.MustCompile(`[0-9]+`)

// restartLoop notices a server that writes into its own source. No system says who has
// written a file, so the sign is that the same one changes equally long after each start.
type restartLoop struct {
	warn func(report.Warning)
	// started is when the server last did, and changes counts the file's since.
	started time.Time
	changes int
	// file is the first to change after a start, without the digits of a date or a process ID.
	file     string
	delay    time.Duration
	restarts int
}

func (l *restartLoop) noteChange(path string) {
	file := digits.ReplaceAllString(path, "")
	if l.changes == 0 {
		delay := time.Since(l.started)
		if file != l.file || (delay-l.delay).Abs() > max(restartQuiet, delay/10) {
			l.restarts = 0
		}
		l.file, l.delay = file, delay
		l.restarts++
	}
	if file != l.file {
		return
	}
	l.changes++
	isLoop := l.changes == 1 && l.restarts == loopRestarts
	if isLoop || l.changes == loopChanges {
		l.warn(report.Warning{Kind: report.Hint, Path: path, Message: fmt.Sprintf(
			"%s keeps changing, and each change calls for a restart; if the server writes it, exclude it", report.Quote(path))})
	}
}
