// Package group runs several jobs as tasks: in the order of their dependencies,
// once or under watch, and so that none deletes what another makes or needs.
//
// That is checked twice: from the rules alone before a task runs (overlap.go), and
// for each entry that a run is about to delete (guard.go). Both consult a survey of
// where the tasks read and write.
package group

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/report"
)

// Task is a job with a name. It belongs to one group.
type Task struct {
	Name      string
	DependsOn []string
	// Job is nil for a task that only stands for its dependencies. Jobs on one
	// filesystem must share its fsys.Writable, so that their locations compare.
	Job *engine.Job
	// Confirm, unless nil, is shown the plan of a single run. An error stops the run.
	Confirm func(*engine.Run) error
	// OnSync is told the outcome of each sync, before the command starts. Only a
	// watcher passes the changes.
	OnSync func(engine.Result, []engine.Change, error)

	// needs holds the tasks with jobs that DependsOn stands for.
	needs []*Task
	// followsCommand says that it depends, however indirectly, on a task with a command.
	followsCommand bool
	hasDependants  bool

	// version rises whenever the task may come to rely on more of its destination.
	version atomic.Int64
	// sharesDest says that another task's destination overlaps this one's.
	sharesDest atomic.Bool
	// copied holds, as keys, the paths that a watcher has copied into a shared destination.
	copied sync.Map
}

// hasCommand reports whether the task has a command that runs to its end, unlike a server.
func (t *Task) hasCommand() bool { return t.Job.Command.Line != "" && !t.Job.Restart }

func (t *Task) into() string { return t.Job.Path(t.Job.Into) }

func (t *Task) note(path, message string) {
	if t.Job.OnWarning != nil {
		t.Job.OnWarning(report.Warning{Kind: report.Note, Path: path, Message: message})
	}
}

// Error is the error of one task.
type Error struct {
	Task string
	Err  error
}

func (e *Error) Error() string { return e.Task + ": " + e.Err.Error() }

// Group is tasks of which some are chosen to run. It is for one call of Run, Explain
// or Watchers.Start, which may follow one of Rehearse.
type Group struct {
	// tasks has all that have a job, and chosen those to run, in order.
	tasks, chosen []*Task
	byName        map[string]*Task

	// deleting is held for reading from a pass's last question about an entry until
	// it has deleted that. An answer cannot go out of date meanwhile.
	deleting sync.RWMutex
	// isAccepted marks a group that has replaced another, and is no longer refused.
	isAccepted bool
	// cached is nil until a survey is needed. The passes of watchers make their own.
	cached *survey
}

// New makes a group that runs the named tasks, or all if there are no names.
func New(tasks []*Task, names []string) (*Group, error) {
	ordered, err := Order(tasks, names)
	if err != nil {
		return nil, err
	}
	g := &Group{byName: map[string]*Task{}}
	for _, t := range tasks {
		g.byName[t.Name] = t
		if t.Job != nil {
			g.tasks = append(g.tasks, t)
		}
	}
	for _, t := range ordered {
		for _, name := range t.DependsOn {
			t.dependOn(g.byName[name])
		}
		if t.Job == nil {
			continue
		}
		g.chosen = append(g.chosen, t)
		for _, needed := range t.needs {
			needed.hasDependants = true
			t.followsCommand = t.followsCommand || needed.hasCommand() || needed.followsCommand
		}
	}
	return g, nil
}

func (t *Task) dependOn(other *Task) {
	if other.Job == nil {
		for _, needed := range other.needs {
			t.dependOn(needed)
		}
	} else if !slices.Contains(t.needs, other) {
		t.needs = append(t.needs, other)
	}
}

// Order returns the named tasks, each once and after those that it depends on. No
// names means all. It refuses an unknown name or a cycle anywhere among the tasks.
func Order(tasks []*Task, names []string) ([]*Task, error) {
	byName := map[string]*Task{}
	var all []string
	for _, t := range tasks {
		if byName[t.Name] != nil {
			return nil, report.Refuse(report.ErrInvalidSpec, "", fmt.Sprintf("two tasks are named %q", t.Name), "rename one")
		}
		byName[t.Name] = t
		all = append(all, t.Name)
	}
	ordered, err := place(byName, all)
	if err != nil || len(names) == 0 {
		return ordered, err
	}
	return place(byName, names)
}

func place(byName map[string]*Task, names []string) ([]*Task, error) {
	var placed []*Task
	isPlaced := map[string]bool{}
	// waiting is the chain of tasks that led to the names.
	var visit func(names, waiting []string) error
	visit = func(names, waiting []string) error {
		for _, name := range names {
			if isPlaced[name] {
				continue
			}
			if byName[name] == nil {
				return report.Refuse(report.ErrInvalidSpec, "", fmt.Sprintf("no task is named %q", name), "check the spelling")
			}
			if start := slices.Index(waiting, name); start >= 0 {
				return refuseCycle(append(waiting[start:], name))
			}
			if err := visit(byName[name].DependsOn, append(waiting, name)); err != nil {
				return err
			}
			isPlaced[name] = true
			placed = append(placed, byName[name])
		}
		return nil
	}
	err := visit(names, nil)
	return placed, err
}

func refuseCycle(names []string) error {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return report.Refuse(report.ErrInvalidSpec, "", "dependsOn forms a cycle: "+strings.Join(quoted, " -> "), "remove one of these dependencies")
}
