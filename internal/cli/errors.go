package cli

import (
	"errors"
	"fmt"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

// reportError writes an error to standard error, a line for each failure in it.
func (c *console) reportError(err error) { (&errorLog{out: c}).report(err) }

// errorLog writes errors, but no line twice until it is cleared.
type errorLog struct {
	out  *console
	said map[string]bool
}

// report returns whether it had anything new to say.
func (l *errorLog) report(err error) (isNew bool) {
	if err == nil || errors.Is(err, errDrifted) {
		return false
	}
	var task string
	if inTask, ok := errors.AsType[*tasks.Error](err); ok {
		task, err = inTask.Task, inTask.Err
	}
	gate := floodGate{out: l.out, task: task}
	defer gate.end()
	say := func(line, cause string) {
		if !l.said[line] {
			gate.write("", line, cause)
			l.said[line], isNew = true, true
		}
	}
	if l.said == nil {
		l.said = map[string]bool{}
	}
	failed, hasFailures := errors.AsType[*treesync.FailureError](err)
	if !hasFailures {
		say(readable(err), "")
		return isNew
	}
	for _, failure := range failed.Failures {
		say("cannot "+failure.Error(), failure.Err.Error())
	}
	return isNew
}

// withAdvice adds a way out to an error's text, and keeps the task that it belongs to.
func withAdvice(err error, advice string) error {
	if inTask, ok := errors.AsType[*tasks.Error](err); ok {
		return &tasks.Error{Task: inTask.Task, Err: withAdvice(inTask.Err, advice)}
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// clear returns whether there had been errors.
func (l *errorLog) clear() bool {
	had := l.said != nil
	l.said = nil
	return had
}
