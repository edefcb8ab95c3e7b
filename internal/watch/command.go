package watch

import "context"

// command runs the user's command beside the passes, and never twice at once.
// Only the watcher's goroutine uses it.
type command struct {
	// run is nil if there is no command.
	run      func(context.Context)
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
}

// noteInSync lets the command run if it has a reason to. A server needs none the first time.
func (c *command) noteInSync() {
	isFirstServer := c.isServer && !c.everStarted
	c.due = c.run != nil && (c.changed || isFirstServer)
}

func (c *command) noteOutOfSync() { c.due = false }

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
		c.run(ctx)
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
