package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// countdownSeconds is how long a run that looks like a mistake waits.
const countdownSeconds = 10

// countDown gives someone at the terminal time to press Ctrl-C. Where nobody can
// see it or answer, as in a pipeline's log or a background job, it returns at once.
func (c *console) countDown(ctx context.Context) {
	if !isForegroundTerminal(c.rawErr) {
		return
	}
	// The terminal is opened anew, since standard input may be a file or a list of paths.
	// Closing it also ends the read that waits for Enter.
	var entered <-chan struct{}
	keyboard, err := os.Open(keyboardPath)
	if err == nil {
		defer func() { go keyboard.Close() }() //nolint:errcheck // On some systems Close waits for that read.
		entered = awaitEnter(keyboard)
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	defer c.showBar("")

	for left := countdownSeconds; left > 0; left-- {
		text := fmt.Sprintf("going on in %d s; Enter goes on now, Ctrl-C stops", left)
		c.showBar(text[:min(len(text), c.width()-1)])
		select {
		case <-ctx.Done():
			return
		case <-entered:
			return
		case <-ticker.C:
		}
	}
}

// awaitEnter passes over a line with text on it, which may be "no", or the next
// of several commands that were pasted.
func awaitEnter(keyboard io.Reader) <-chan struct{} {
	entered := make(chan struct{})
	go func() {
		for {
			line, err := readLine(keyboard)
			if err != nil {
				return
			}
			if strings.TrimSpace(line) == "" || isYes(line) {
				close(entered)
				return
			}
		}
	}()
	return entered
}
