package watch

import (
	"context"
	"errors"
)

// command runs the user's command beside the passes, and never twice at once.
// Only the watcher's goroutine uses it.
type command struct {
	// run is nil if there is no command.
	run      func(context.Context) error
	isServer bool

	// changed says that the destination has changed since the command last
	// started, and due that it has been in sync since.
	changed, due bool
	everStarted  bool

	// ended is nil unless the command is running, and is closed when it ends.
	ended  chan struct{}
	cancel context.CancelFunc
	// stopping says that the running server has been asked to end.
	stopping bool
	// lastError is how the command last ended. It may be read only while ended is nil.
	lastError error
}

// noteInSync lets the command run if it has a reason to. A server needs none the first time.
func (c *command) noteInSync() {
	isFirstServer := c.isServer && !c.everStarted
	c.due = c.run != nil && (c.changed || isFirstServer)
}

func (c *command) noteOutOfSync() { c.due = false }

// isIdle reports whether the command is neither running nor due.
func (c *command) isIdle() bool { return c.ended == nil && !c.due }

// isDone reports whether an idle command has succeeded for the destination as it is.
func (c *command) isDone() bool { return !c.changed && c.lastError == nil }

// isOwed reports whether a command that has been finished would have to run again.
func (c *command) isOwed() bool {
	wasStopped := errors.Is(c.lastError, context.Canceled)
	return c.run != nil && (c.changed || wasStopped)
}

// awaitsRestart reports whether a server is due to be stopped or started again.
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
	go func() {
		defer close(ended)
		c.lastError = c.run(ctx)
	}()
}

// finish stops the command if it is still running, and waits for its end.
func (c *command) finish() {
	if c.ended == nil {
		return
	}
	c.cancel()
	<-c.ended
	c.ended, c.stopping = nil, false
}
