package cli

import (
	"errors"

	"github.com/dustin/go-humanize"

	"github.com/treesync/treesync/pkg/treesync"
)

// This file writes warnings and errors.

func (c *console) reportError(err error) {
	log := newMessageLog(c, "")
	if inTask, ok := errors.AsType[*treesync.TaskError](err); ok {
		log.task, err = inTask.Task, inTask.Err
	}
	log.fail(err)
}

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

func (l *messageLog) fail(err error) {
	defer l.countHidden()
	writeOnce := func(text string, cause error) {
		for errors.Unwrap(cause) != nil {
			cause = errors.Unwrap(cause)
		}
		if !l.errorsShown[text] {
			l.errorsShown[text] = true
			l.write(message{text: text, cause: cause.Error()})
		}
	}
	failed, hasFailures := errors.AsType[*treesync.FailureError](err)
	if !hasFailures {
		writeOnce(err.Error(), err)
		return
	}
	for _, failure := range failed.Failures {
		writeOnce("cannot "+failure.Error(), failure)
	}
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
