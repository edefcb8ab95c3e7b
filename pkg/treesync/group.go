package treesync

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/group"
	"github.com/treesync/treesync/internal/report"
)

// Group is several syncs that belong together. They run one after another, each after
// those that it depends on. Each is planned in its turn, so it may read the output of
// an earlier one.
//
// No task deletes the output, the backups or a required source of another on the same
// Spec.Filesystem, even of one that is not being run. Run refuses such a task with
// [ErrOverlap], and so does Watch at its start. If the conflict arises while
// watching, the entry stays and there is a [WarnLeft].
//
// The callbacks and hooks of all tasks are called one at a time, and a panic in one
// reaches the caller's goroutine.
type Group struct {
	Tasks []Task
	// Updates, unless nil, gives Watch new versions of the tasks. One takes effect once
	// no task of it would be refused. Until then the old tasks go on.
	Updates <-chan GroupUpdate
}

// Task is a sync with a name, which is unique in its [Group].
type Task struct {
	Name string
	// DependsOn names the tasks that run first, commands included.
	DependsOn []string
	// Spec may lack both From and Into if DependsOn is set. The task then only stands for those.
	Spec Spec
	// Mistake, unless nil, is something that whoever built the task found to be probably
	// not meant. The task is refused with it, as an [ErrLikelyMistake], unless it is forced.
	Mistake *RefusalError
}

// GroupUpdate is a new version of a group's tasks, or the reason why there is none.
type GroupUpdate struct {
	Tasks []Task
	Err   error
}

// GroupOptions says which tasks to run, and how. The zero value runs them all, as
// their specs say. Any callback may be nil.
type GroupOptions struct {
	// Names lists the tasks to run, in order. Each runs once, after those that it
	// depends on. No names means all.
	Names []string

	// Where set, these replace the fields of the same names in each task's [Spec]. A
	// relative CacheDir or TrashDir starts from the current directory.
	CacheDir, TrashDir                   string
	DryRun, Diff, Strict, Force, NoTrash bool
	Jobs                                 int
	// Allow is added to that of each Spec.
	Allow []Mistake
	// ModTime dates the entries of each archive whose Spec gives no date.
	ModTime time.Time
	// Stdout and Stderr replace those of each Spec.Exec.
	Stdout, Stderr io.Writer

	// OnChange, OnWarning and OnProgress follow those of each [Spec], with the task's name.
	OnChange   func(task string, change Change)
	OnWarning  func(task string, warning Warning)
	OnProgress func(task string, progress Progress)
	// OnSync is called with the outcome of each task's sync, before its command runs.
	// Under Watch it is called as [WatchOptions] describes.
	OnSync func(task string, result Result, err error)
	// Confirm is shown each task's plan before Run applies it. An error stops the run,
	// and nil overrules the plan's Mistakes. Watch refuses to start with a Confirm.
	Confirm func(task string, plan *Plan) error

	// Debounce, Poll and Wait are those of [WatchOptions].
	Debounce, Poll time.Duration
	Wait           bool
	// OnWatching is called once, when every task has had its first pass under Watch,
	// or is waiting for a source.
	OnWatching func()
	// OnReload is called with nil when an update takes effect, and otherwise with the
	// reason why the old tasks go on.
	OnReload func(err error)
}

// Order returns the tasks that running the names would run, in that order. No names
// means all. An unknown name or a cycle is refused with [ErrInvalidSpec].
func (g Group) Order(names ...string) ([]Task, error) {
	return group.Order(g.Tasks, func(t Task) (string, []string) { return t.Name, t.DependsOn }, names)
}

// Run runs the tasks once, and stops at the first that fails. An error of one task is
// a [*TaskError]. Any other error is the context's, or a refusal: of a name or a cycle,
// or of a task that would delete what another makes or needs.
func (g Group) Run(ctx context.Context, options GroupOptions) error {
	return g.call(ctx, options, func(ctx context.Context, _ *groupCall, tasks *group.Group) error { return tasks.Run(ctx) })
}

// Explain calls found with what each task would do with a path, which is relative to
// the task's destination. It changes nothing. See [Explain].
func (g Group) Explain(ctx context.Context, path string, options GroupOptions, found func(task string, e Explanation)) error {
	return g.call(ctx, options, func(ctx context.Context, _ *groupCall, tasks *group.Group) error {
		return tasks.Explain(ctx, path, found)
	})
}

// Watch runs the tasks, and then keeps their destinations true until the context
// ends, when it returns nil. Like [Watch], it returns early only for a refusal at the start.
func (g Group) Watch(ctx context.Context, options GroupOptions) error {
	if options.Confirm != nil {
		return report.Refuse(report.ErrInvalidSpec, "", "a watch has no one plan to confirm", "leave GroupOptions.Confirm nil")
	}
	config, err := WatchOptions{Debounce: options.Debounce, Poll: options.Poll, Wait: options.Wait}.config()
	if err != nil {
		return err
	}
	return g.call(ctx, options, func(ctx context.Context, c *groupCall, tasks *group.Group) error {
		watchers := &group.Watchers{Config: config, MayBeReplaced: g.Updates != nil}
		defer watchers.Stop()
		err := watchers.Start(ctx, tasks)
		if ctx.Err() != nil {
			return nil
		}
		if err == nil {
			c.gate.Func(c.OnWatching)()
			c.followUpdates(ctx, g, watchers)
		}
		return err
	})
}

// groupCall is one call of a group's method.
type groupCall struct {
	GroupOptions
	gate callback.Gate
}

func (g Group) call(ctx context.Context, options GroupOptions, do func(context.Context, *groupCall, *group.Group) error) error {
	c := &groupCall{GroupOptions: options}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	tasks, err := c.compile(g.Tasks)
	if err == nil {
		err = do(ctx, c, tasks)
	}
	return err
}

func (c *groupCall) compile(tasks []Task) (*group.Group, error) {
	compiler := newCompiler(&c.gate)
	all := make([]*group.Task, len(tasks))
	for i, task := range tasks {
		all[i] = &group.Task{Name: task.Name, DependsOn: task.DependsOn}
		hasNoSync := len(task.Spec.From) == 0 && task.Spec.Into == "" && task.Spec.Exec.Line == ""
		if hasNoSync && len(task.DependsOn) > 0 {
			continue
		}
		one, err := compiler.compile(c.specOf(task), compiler.adapt(task.Spec.Filesystem))
		if err != nil {
			return nil, &group.Error{Task: task.Name, Err: err}
		}
		one.job.Name, one.job.Mistake = task.Name, task.Mistake
		all[i].Job, all[i].Confirm = one.job, c.confirmer(task.Name)
		all[i].OnSync = one.reporter(func(result Result, err error) {
			if c.OnSync != nil {
				c.OnSync(task.Name, result, err)
			}
		})
	}
	return group.New(all, c.Names)
}

func (c *groupCall) confirmer(task string) func(*engine.Run) error {
	if c.Confirm == nil {
		return nil
	}
	return func(run *engine.Run) error {
		// The plan counts as closed, so that the callback can only look at it.
		return callback.Ask(&c.gate, callback.ErrPanicked, func() error { return c.Confirm(task, &Plan{run: run, closed: true}) })
	}
}

// specOf applies the options to a task's spec.
func (c *groupCall) specOf(task Task) Spec {
	spec := task.Spec
	spec.CacheDir = cmp.Or(fromWorkDir(c.CacheDir), spec.CacheDir)
	spec.TrashDir = cmp.Or(fromWorkDir(c.TrashDir), spec.TrashDir)
	spec.DryRun, spec.Diff = c.DryRun || spec.DryRun, c.Diff || spec.Diff
	spec.Strict, spec.Force = c.Strict || spec.Strict, c.Force || spec.Force
	spec.Allow = slices.Concat(spec.Allow, c.Allow)
	spec.NoTrash = c.NoTrash || spec.NoTrash
	if spec.Pack != "" && spec.ModTime.IsZero() && !spec.SourceModTimes {
		spec.ModTime = c.ModTime
	}
	spec.Jobs = cmp.Or(c.Jobs, spec.Jobs)
	spec.Exec.Stdout = c.writer(cmp.Or(c.Stdout, spec.Exec.Stdout))
	spec.Exec.Stderr = c.writer(cmp.Or(c.Stderr, spec.Exec.Stderr))
	spec.OnChange = both(spec.OnChange, task.Name, c.OnChange)
	spec.OnWarning = both(spec.OnWarning, task.Name, c.OnWarning)
	spec.OnProgress = both(spec.OnProgress, task.Name, c.OnProgress)
	return spec
}

func fromWorkDir(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	workDir, _ := os.Getwd() // Without one, only absolute paths work.
	return fsys.Join(workDir, path)
}

// both joins a spec's callback and the group's. It returns nil if there is neither,
// which spares the engine the work of reporting.
func both[T any](own func(T), task string, shared func(string, T)) func(T) {
	if shared == nil {
		return own
	}
	return func(value T) {
		if own != nil {
			own(value)
		}
		shared(task, value)
	}
}

// writer makes a writer safe for commands that run at once. A file is handed to
// them as it is, so that they can tell a terminal.
func (c *groupCall) writer(w io.Writer) io.Writer {
	if _, isFile := w.(*os.File); w == nil || isFile {
		return w
	}
	return c.gate.Writer(w)
}

// followUpdates returns when the context ends.
func (c *groupCall) followUpdates(ctx context.Context, g Group, watchers *group.Watchers) {
	var (
		update GroupUpdate
		// retry is set while the update is refused as things stand, and reported says why.
		retry    <-chan time.Time
		reported string
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-retry:
		case newer, isOpen := <-g.Updates:
			if !isOpen {
				g.Updates = nil
				continue
			}
			update, reported = newer, ""
		}
		retry = nil
		if update.Err != nil {
			c.reloaded(update.Err)
			continue
		}
		if reflect.DeepEqual(update.Tasks, g.Tasks) {
			continue
		}
		next, err := c.compile(update.Tasks)
		if err == nil {
			err = next.Rehearse(ctx, c.Wait)
		}
		switch {
		case ctx.Err() != nil || len(g.Updates) > 0: // The rehearsal has been overtaken.
		case err == nil:
			watchers.Replace(ctx, next, unchangedNames(g.Tasks, update.Tasks), func() { c.reloaded(nil) })
			g.Tasks = update.Tasks
		default:
			retry = time.After(group.RefusalRetry)
			if err.Error() != reported {
				reported = err.Error()
				c.reloaded(err)
			}
		}
	}
}

func unchangedNames(before, after []Task) map[string]bool {
	names := map[string]bool{}
	for _, task := range after {
		names[task.Name] = slices.ContainsFunc(before, func(old Task) bool { return old.Name == task.Name && reflect.DeepEqual(old, task) })
	}
	return names
}

func (c *groupCall) reloaded(err error) {
	if c.OnReload != nil {
		c.gate.Call(func() { c.OnReload(err) })
	}
}
