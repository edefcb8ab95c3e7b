package cli

import (
	"errors"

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
	lines := []string{readable(err)}
	if failed, ok := errors.AsType[*treesync.FailureError](err); ok {
		lines = nil
		for _, failure := range failed.Failures {
			lines = append(lines, "cannot "+failure.Error())
		}
	}
	if l.said == nil {
		l.said = map[string]bool{}
	}
	for _, line := range lines {
		if !l.said[line] {
			l.out.warn(task, "", line)
			l.said[line], isNew = true, true
		}
	}
	return isNew
}

// clear returns whether there had been errors.
func (l *errorLog) clear() bool {
	had := l.said != nil
	l.said = nil
	return had
}
