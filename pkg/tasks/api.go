package tasks

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/treesync"
)

// This file holds every entry point.

// File is a task file as it was when it was loaded. It may be run many times.
type File struct {
	path string
	// workDir is the current directory at that time.
	workDir string
	vars    map[string]string
	version fileVersion
	tasks   []taskfile.Task
}

// Task describes one task of a file.
type Task struct {
	Name string
	// DependsOn names the tasks that run first.
	DependsOn []string
	// Spec is the task's sync. Its slices and maps belong to the File, and must not be changed.
	Spec treesync.Spec
}

// Load reads and validates a whole task file. The values in vars, which may be nil,
// outrank those that the file gives its variables. For a missing file the error
// matches [io/fs.ErrNotExist].
//
// The tasks' paths start from the file, even if the program changes its current
// directory afterwards. During a Run or a Watch it must not, unless path is absolute.
func Load(path string, vars map[string]string) (*File, error) {
	// The version comes first, so that an edit during the reading shows as one.
	file := &File{path: path, vars: maps.Clone(vars), version: versionOf(path)}
	file.workDir, _ = os.Getwd() // Without one, only an absolute path can be read.
	var err error
	file.tasks, err = taskfile.Load(path, vars)
	if err != nil {
		return nil, err
	}
	if _, err := file.inOrder(nil); err != nil {
		return nil, err
	}
	return file, nil
}

// Tasks returns the tasks that running the names would run, in that order. No names means all.
func (f *File) Tasks(names ...string) ([]Task, error) {
	ordered, err := f.anchored().inOrder(names)
	if err != nil {
		return nil, err
	}
	tasks := make([]Task, len(ordered))
	for i, task := range ordered {
		tasks[i] = Task{Name: task.Name, DependsOn: slices.Clone(task.DependsOn), Spec: task.Spec}
	}
	return tasks, nil
}

// Run runs the tasks once, and stops at the first that fails. An error of one task is
// an [*Error]. Any other error is the context's, or a refusal: of a name that the file
// lacks, or of a task that would delete what another makes or needs.
func (f *File) Run(ctx context.Context, options Options) error {
	ctx, calls, leave := newCallbacks(ctx, options)
	defer leave()
	s, err := f.anchored().newCheckedSchedule(ctx, calls)
	if err != nil {
		return err
	}
	return s.run(ctx)
}

// Watch runs the tasks, and then keeps their destinations true until the context
// ends, when it returns nil. Like [treesync.Watch], it returns early only for a
// refusal at the start.
//
// An edit of the task file takes effect if it is valid and no task would be refused.
// Otherwise the old tasks go on.
func (f *File) Watch(ctx context.Context, options Options) error {
	ctx, calls, leave := newCallbacks(ctx, options)
	defer leave()
	err := f.anchored().watch(ctx, calls)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Explain calls found with what each task would do with a path, which is relative to
// the task's destination. It changes nothing. See [treesync.Explain].
func (f *File) Explain(ctx context.Context, path string, options Options, found func(task string, e treesync.Explanation)) error {
	ctx, calls, leave := newCallbacks(ctx, options)
	defer leave()
	s, err := f.anchored().newSchedule(calls)
	if err != nil {
		return err
	}
	return s.explain(ctx, path, found)
}

// Error is the error of one task.
type Error struct {
	Task string
	// Err is what [treesync.Sync] or Options.Confirm returned.
	Err error
}

func (e *Error) Error() string { return e.Task + ": " + e.Err.Error() }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }
