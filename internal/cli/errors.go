package cli

import (
	"errors"
	"fmt"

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
		l.sayOnce(&gate, readable(err), "")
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
