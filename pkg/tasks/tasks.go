// Package tasks loads a treesync.yaml into a [treesync.Group], and runs it as
// "treesync run" does.
//
//	file, err := tasks.Load("treesync.yaml", map[string]string{"version": "1.2"})
//	if err != nil {
//		return err
//	}
//	return file.Run(ctx, tasks.Options{Names: []string{"dist"}})
//
// It is apart from package treesync so that a program without a task file does not
// link a YAML parser.
package tasks

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/internal/textfile"
	"github.com/treesync/treesync/internal/work"
	"github.com/treesync/treesync/pkg/treesync"
)

type (
	// Task is one task of a file.
	Task = treesync.Task
	// Options says which tasks to run, and how. The zero Options runs them all, silently.
	Options = treesync.GroupOptions
	// Error is the error of one task.
	Error = treesync.TaskError
)

// File is a task file as it was when it was loaded. It may be run many times.
type File struct {
	path string
	// workDir is the current directory at that time.
	workDir string
	vars    map[string]string
	version fileVersion
	tasks   []Task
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
	if _, err := (treesync.Group{Tasks: file.tasks}).Order(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Tasks returns the tasks that running the names would run, in that order. No names
// means all. Their slices and maps belong to the File, and must not be changed.
func (f *File) Tasks(names ...string) ([]Task, error) {
	group, err := f.group(names)
	if err != nil {
		return nil, err
	}
	return group.Order(names...)
}

// Run is [treesync.Group.Run] for the file's tasks.
func (f *File) Run(ctx context.Context, options Options) error {
	group, err := f.group(options.Names)
	if err != nil {
		return err
	}
	return group.Run(ctx, options)
}

// Explain is [treesync.Group.Explain] for the file's tasks.
func (f *File) Explain(ctx context.Context, path string, options Options, found func(task string, e treesync.Explanation)) error {
	group, err := f.group(options.Names)
	if err != nil {
		return err
	}
	return group.Explain(ctx, path, options, found)
}

// Watch is [treesync.Group.Watch] for the file's tasks. An edit of the file takes
// effect if it is valid and no task would be refused. Otherwise the old tasks go on.
func (f *File) Watch(ctx context.Context, options Options) error {
	group, err := f.group(options.Names)
	if err != nil {
		return err
	}
	updates := make(chan treesync.GroupUpdate, 1)
	group.Updates = updates

	var reloading sync.WaitGroup
	defer reloading.Wait()
	untilReturn, stop := context.WithCancel(ctx)
	defer stop()
	reloading.Go(func() { f.reload(untilReturn, options.Names, updates) })
	return group.Watch(ctx, options)
}

// group refuses a name that the file lacks, with the advice that a person needs.
func (f *File) group(names []string) (treesync.Group, error) {
	if err := taskfile.CheckNames(f.tasks, names); err != nil {
		return treesync.Group{}, &treesync.RefusalError{Reason: treesync.ErrInvalidSpec, Cause: err.Error()}
	}
	tasks := slices.Clone(f.tasks)
	dir := filepath.Dir(f.currentPath())
	for i := range tasks {
		tasks[i].Spec.Dir = dir
		tasks[i].Spec.Terms = treesync.TermsKeys
	}
	return treesync.Group{Tasks: tasks}, nil
}

// currentPath leads where the path did when the file was loaded. While the current
// directory is the same it stays relative, as messages show it.
func (f *File) currentPath() string {
	if workDir, _ := os.Getwd(); workDir != f.workDir {
		return fsys.Join(f.workDir, f.path)
	}
	return f.path
}

// reloadInterval is how often the task file is looked at. It is read once two
// looks agree, since half a file could lack its preserve patterns. Accepted race: a writer
// that pauses for longer, just where the text so far is valid, has that part taken up.
const reloadInterval = 200 * time.Millisecond

// reload sends each edit of the file, until the context ends.
func (f *File) reload(ctx context.Context, names []string, updates chan treesync.GroupUpdate) {
	path := f.currentPath()
	// loaded is the version that was last sent, and seen that of the latest look.
	loaded, seen := f.version, f.version
	for work.Pause(ctx, reloadInterval) == nil {
		before := seen
		seen = versionOf(path)
		if seen != before || seen == loaded {
			continue
		}
		var group treesync.Group
		edited, err := Load(path, f.vars)
		if err == nil {
			group, err = edited.group(names)
		}
		if versionOf(path) != seen { // It was edited again while it was read.
			continue
		}
		loaded = seen
		select {
		case <-updates: // An edit that has not been taken up is outdated.
		default:
		}
		updates <- treesync.GroupUpdate{Tasks: group.Tasks, Err: err}
	}
}

// fileVersion tells the versions of a small file apart. Its text is part of it,
// since an edit may keep the size and, on a coarse volume, the time.
type fileVersion struct {
	modified int64
	text     string
}

// versionOf returns the zero version for a file that is missing, or is no regular one.
func versionOf(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return fileVersion{}
	}
	version := fileVersion{modified: info.ModTime().UnixNano()}
	if info.Size() <= textfile.MaxSize {
		text, _ := os.ReadFile(path) // Load will say what is wrong.
		version.text = string(text)
	}
	return version
}
