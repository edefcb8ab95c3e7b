package tasks

import (
	"io"
	"time"

	"github.com/treesync/treesync/pkg/treesync"
)

// Options says which tasks to run, and how. The zero Options runs them all, silently.
//
// Any callback may be nil. They are called one at a time, even while several tasks
// are watched, and a panic in one reaches the caller's goroutine.
type Options struct {
	// Names lists the tasks to run, in order. Each runs once, after those that it
	// depends on. No names means all, in the file's order.
	Names []string

	// These set the fields of the same names in each task's [treesync.Spec], except
	// that a relative CacheDir or TrashDir starts from the current directory, and that
	// a task can ask for Force itself.
	CacheDir, TrashDir          string
	DryRun, Diff, Strict, Force bool
	Jobs                        int
	// Stdout and Stderr receive the output of the tasks' commands. Nil discards it.
	Stdout, Stderr io.Writer

	// OnChange, OnWarning and OnProgress are those of [treesync.Spec], with the task's name.
	OnChange   func(task string, change treesync.Change)
	OnWarning  func(task string, warning treesync.Warning)
	OnProgress func(task string, progress treesync.Progress)
	// OnSync is called with the outcome of each task's sync, before its command runs.
	// Under Watch it is called as [treesync.WatchOptions] describes.
	OnSync func(task string, result treesync.Result, err error)

	// Confirm is shown each task's plan before Run applies it, and must not apply or
	// close it. An error stops the run. Watch refuses to start with a Confirm.
	Confirm func(task string, plan *treesync.Plan) error

	// Debounce, Poll and Wait are those of [treesync.WatchOptions].
	Debounce, Poll time.Duration
	Wait           bool
	// OnWatching is called once, when every task has had its first pass under Watch,
	// or is waiting for a source.
	OnWatching func()
	// OnReload is called with nil when an edit of the file takes effect, and otherwise
	// with the reason why the old tasks go on.
	OnReload func(err error)
}

// WarnNote is the kind of the warnings that this package adds: a dry run cannot see
// output that is still to be made, or a task's server is not started by a single run.
const WarnNote treesync.WarningKind = "note"
