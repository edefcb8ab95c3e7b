// Package group runs several jobs as tasks: in the order of their dependencies,
// once or under watch, and so that none deletes what another makes or needs.
//
// A layout says where the tasks read and write, and so which entries of a destination
// other tasks have a claim on. The claims are met from two sides. Before a task runs,
// precheck.go asks whether its rules would delete any of them, even one that is not there
// yet and so is in no plan. During a run, guard.go asks whether an entry to delete is claimed.
package group

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/report"
)

// Task is a job with a name. It belongs to one group.
type Task struct {
	Name string
	// DependsOn names the tasks that run first.
	DependsOn []string
	// Job is nil for a task that only stands for its dependencies. Jobs on one
	// filesystem must share its fsys.Writable, so that their locations compare.
	Job *engine.Job
	// Confirm, unless nil, is shown the plan of a single run. An error stops the run.
	Confirm func(*engine.Run) error
	// OnSync is told the outcome of each sync, before the command starts. Only a
	// watcher passes the changes.
	OnSync func(report.Result, iter.Seq[report.Change], error)

	// needs holds the tasks with jobs that DependsOn stands for.
	needs []*Task
	// followsCommand says that it depends, however indirectly, on a task with a command.
	followsCommand bool
	// hasDependants says that a chosen task has it among its needs.
	hasDependants bool

	// version rises whenever the task may come to rely on more of its destination.
	version atomic.Int64
	// sharesDest says that some layout has found its destination to overlap another.
	sharesDest atomic.Bool
	// copied holds, as keys, the paths that a watcher has copied into a shared destination.
	copied sync.Map
}

// hasCommand reports whether the task has a command that runs to its end, unlike a server.
func (t *Task) hasCommand() bool { return t.Job.Command.Line != "" && !t.Job.Restart }

// packs reports whether the task's destination is an archive. That is one file, which
// is replaced whole, so the task deletes no entry of any directory.
func (t *Task) packs() bool { return t.Job.Pack != "" }

func (t *Task) into() string { return t.Job.Path(t.Job.Into) }

func (t *Task) note(path, message string) {
	t.Job.Warn(report.Warning{Kind: report.Note, Path: path, Message: message})
}

// Error is the error of one task of a [Group].
type Error struct {
	// Task is its name.
	Task string
	// Err is what Sync or GroupOptions.Confirm would return.
	Err error
}

// Error puts the name in front, if there is one.
func (e *Error) Error() string {
	if e.Task == "" {
		return e.Err.Error()
	}
	return e.Task + ": " + e.Err.Error()
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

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
	// cached is nil until a layout is needed. The passes of watchers make their own.
	cached *layout
}

// New returns a group in which the named tasks are chosen, with those that they depend on.
// No names means all. Its refusals are those of [Order].
func New(tasks []*Task, names []string) (*Group, error) {
	ordered, err := Order(tasks, func(t *Task) (string, []string) { return t.Name, t.DependsOn }, names)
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

// dependOn adds a task to needs or, if it has no job, what it stands for.
func (t *Task) dependOn(other *Task) {
	if other.Job == nil {
		for _, needed := range other.needs {
			t.dependOn(needed)
		}
	} else if !slices.Contains(t.needs, other) {
		t.needs = append(t.needs, other)
	}
}
