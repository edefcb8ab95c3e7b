package cli

import (
	"errors"

	"github.com/dustin/go-humanize"

	"github.com/treesync/treesync/pkg/treesync"
)

// This file writes warnings and errors.

// reportError writes the error that a command ends with.
func (c *console) reportError(err error) {
	log := newMessageLog(c, "")
	if inTask, ok := errors.AsType[*treesync.TaskError](err); ok {
		log.task = inTask.Task
		err = inTask.Err
	}
	log.fail(err)
}

// maxOfOneCause is how many failures or warnings of one cause are shown.
const maxOfOneCause = 20

// messageLog writes the errors and warnings of one task, but only the first few of each cause.
type messageLog struct {
	out  *console
	task string
	// errorsShown keeps a watcher from repeating itself.
	errorsShown map[string]bool
	// seen counts the messages by cause, and hidden holds the first that was not shown of each.
	seen   map[string]int
	hidden []message
}

// message is a line for standard error. Its label comes first, and its cause is never shown: it groups messages.
type message struct{ label, text, cause string }

func newMessageLog(out *console, task string) messageLog {
	return messageLog{out: out, task: task, errorsShown: map[string]bool{}, seen: map[string]int{}}
}

func (l *messageLog) warn(warning treesync.Warning) {
	m := message{label: "warning: ", text: warning.Message, cause: string(warning.Kind)}
	if warning.Kind == treesync.WarnHint || warning.Kind == treesync.WarnNote {
		m.label = string(warning.Kind) + ": "
	}
	if warning.Path == "" { // It is about a rule, and so no part of a flood.
		m.cause = m.text
	}
	l.write(m)
}

// fail writes an error, with a line for each failure in it.
func (l *messageLog) fail(err error) {
	defer l.countHidden()
	if failed, ok := errors.AsType[*treesync.FailureError](err); ok {
		for _, failure := range failed.Failures {
			l.writeOnce("cannot "+failure.Error(), failure)
		}
		return
	}
	if l.out.json && exitCode(err) == exitRefused && !l.errorsShown[err.Error()] {
		jsonPrinter{out: l.out, task: l.task}.refusal(err)
	}
	l.writeOnce(err.Error(), err)
}

// writeOnce writes the text of an error, unless errorsShown has it.
func (l *messageLog) writeOnce(text string, err error) {
	if l.errorsShown[text] {
		return
	}
	l.errorsShown[text] = true
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	l.write(message{text: text, cause: err.Error()})
}

func (l *messageLog) write(m message) {
	l.seen[m.cause]++
	switch {
	case l.out.verbose || l.seen[m.cause] <= maxOfOneCause:
		l.out.warn(l.task, m.label+m.text)
	case l.seen[m.cause] == maxOfOneCause+1:
		l.hidden = append(l.hidden, m)
	}
}

// countHidden says how many messages were not shown, and starts the count afresh.
func (l *messageLog) countHidden() {
	for _, first := range l.hidden {
		if count := l.seen[first.cause] - maxOfOneCause; count > 1 {
			first.label += humanize.Comma(int64(count)) + " more like this (--verbose shows all): "
		}
		l.out.warn(l.task, first.label+first.text)
	}
	clear(l.seen)
	l.hidden = nil
}
