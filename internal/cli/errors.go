package cli

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/dustin/go-humanize"

	"github.com/treesync/treesync/pkg/treesync"
)

// reportError writes an error to standard error, a line for each failure in it.
func (c *console) reportError(err error) { (&errorLog{out: c}).report(err) }

// errorLog writes errors, but no line twice until it is cleared.
type errorLog struct {
	out  *console
	said map[string]bool
}

func (l *errorLog) report(err error) {
	if err == nil || errors.Is(err, errDrifted) {
		return
	}
	gate := floodGate{out: l.out}
	defer gate.end()
	if inTask, ok := errors.AsType[*treesync.TaskError](err); ok {
		gate.task, err = inTask.Task, inTask.Err
	}
	failed, hasFailures := errors.AsType[*treesync.FailureError](err)
	if !hasFailures {
		l.sayOnce(&gate, err.Error(), "")
		return
	}
	for _, failure := range failed.Failures {
		l.sayOnce(&gate, "cannot "+failure.Error(), failure.Err.Error())
	}
}

func (l *errorLog) sayOnce(gate *floodGate, line, cause string) {
	if l.said[line] {
		return
	}
	if l.said == nil {
		l.said = map[string]bool{}
	}
	l.said[line] = true
	gate.write("", line, cause)
}

// withAdvice adds a way out to an error's text, and keeps the task that it belongs to.
func withAdvice(err error, advice string) error {
	if inTask, ok := errors.AsType[*treesync.TaskError](err); ok {
		return &treesync.TaskError{Task: inTask.Task, Err: withAdvice(inTask.Err, advice)}
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// clear returns whether there had been errors.
func (l *errorLog) clear() bool {
	had := l.said != nil
	l.said = nil
	return had
}

// maxOfOneCause is how many failures or warnings of one cause are shown.
const maxOfOneCause = 20

// particulars matches what differs between two messages of one cause: quoted paths, and numbers.
var particulars = regexp.MustCompile(`"(\\.|[^"\\])*"|\d+`)

// floodGate writes the failures or warnings of one task, but only the first few
// of each cause, unless the console shows all.
type floodGate struct {
	out  *console
	task string
	// seen counts the messages by cause, and overflowed holds the first hidden one of each.
	seen       map[string]int
	overflowed []hiddenMessage
}

type hiddenMessage struct{ label, text, cause string }

// write shows a message, or counts it. The cause is the part of it that others may share.
func (g *floodGate) write(label, message, cause string) {
	if g.seen == nil {
		g.seen = map[string]int{}
	}
	cause = particulars.ReplaceAllString(cause, "")
	g.seen[cause]++
	switch {
	case g.out.showsAll || g.seen[cause] <= maxOfOneCause:
		g.out.warn(g.task, label, message)
	case g.seen[cause] == maxOfOneCause+1:
		g.overflowed = append(g.overflowed, hiddenMessage{label: label, text: message, cause: cause})
	}
}

// end says how many messages were hidden, and starts afresh.
func (g *floodGate) end() {
	for _, first := range g.overflowed {
		hidden := g.seen[first.cause] - maxOfOneCause
		line := first.text
		if hidden > 1 {
			line = fmt.Sprintf("%s more like this (--verbose shows all): %s", humanize.Comma(int64(hidden)), first.text)
		}
		g.out.warn(g.task, first.label, line)
	}
	g.seen, g.overflowed = nil, nil
}
