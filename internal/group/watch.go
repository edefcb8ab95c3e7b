package group

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/watch"
	"github.com/treesync/treesync/internal/work"
)

// RefusalRetry is the pause before something that was refused is tried again.
const RefusalRetry = 2 * time.Second

// Watchers keeps the destinations of a group true. Its methods are for one goroutine.
type Watchers struct {
	// Config says how to watch. What it says of one job is filled in for each task.
	Config watch.Config
	// MayBeReplaced says that another group may take over, so that even a lone task is guarded.
	MayBeReplaced bool

	group  atomic.Pointer[Group]
	byName map[string]*watchedTask
}

// Start starts each task once the one before has had its first pass, whose output it
// may read. A task that waits for a source holds up only those that depend on it.
// The error is a refusal, or the context's.
func (w *Watchers) Start(ctx context.Context, g *Group) error {
	if err := g.checkAll(ctx); err != nil {
		return err
	}
	w.byName = map[string]*watchedTask{}
	return w.start(ctx, g, nil)
}

// Replace hands over to a group that has been rehearsed, and calls onStopped between
// the old tasks and the new. From then on, a refusal is waited out. A server goes on
// running if its task is unchanged, and no other has a claim on its destination.
func (w *Watchers) Replace(ctx context.Context, next *Group, isUnchanged map[string]bool, onStopped func()) {
	old := w.group.Load()
	isAlone := func(g *Group, name string) bool { return !g.layout().byTask[g.byName[name]].isShared() }
	w.stopUnless(func(t *watchedTask) bool {
		isSameServer := t.Job.Restart && isUnchanged[t.Name] && slices.Contains(next.chosen, next.byName[t.Name])
		return isSameServer && t.isReady() && isAlone(old, t.Name) && isAlone(next, t.Name)
	})
	onStopped()
	next.isAccepted = true
	_ = w.start(ctx, next, isUnchanged) // Nothing of an accepted group is refused.
}

// Stop returns when every pass and command has ended.
func (w *Watchers) Stop() { w.stopUnless(func(*watchedTask) bool { return false }) }

func (w *Watchers) stopUnless(stays func(*watchedTask) bool) {
	var stopping sync.WaitGroup
	for _, t := range w.byName {
		if t.stop != nil && !stays(t) {
			stopping.Go(t.stop)
			t.stop = nil
		}
	}
	stopping.Wait()
}

// start starts the tasks that are not running, one after the other.
func (w *Watchers) start(ctx context.Context, g *Group, isUnchanged map[string]bool) error {
	w.group.Store(g)
	return g.walk(ctx, func(t *queuedTask) error {
		before := w.byName[t.Name]
		if before != nil && before.stop != nil {
			return nil
		}
		task := &watchedTask{Task: t.Task, started: make(chan error, 1), ready: make(chan struct{})}
		w.byName[t.Name] = task
		if w.MayBeReplaced || len(g.tasks) > 1 {
			w.guardPasses(t.Task)
		}
		config := w.Config
		// A command may make the sources only after a later change, or be left out by a dry run.
		config.Wait = config.Wait || t.followsCommand || t.unmade != nil
		config.Resumes = before != nil && isUnchanged[t.Name]
		w.launch(ctx, task, t, config)

		err := <-task.started
		t.hasChanged = task.isReady() && !t.Job.DryRun
		t.isPending = !t.hasChanged
		return err
	})
}

// guardPasses keeps a task's passes from deleting what the tasks of the current group need.
func (w *Watchers) guardPasses(task *Task) {
	task.Job.Others = func(ctx context.Context, log *report.Log) engine.Others {
		g := w.group.Load() // A server outlives its group.
		current := g.byName[task.Name]
		g.outdateOutput(current) // The pass may find a new file in place, and copy nothing.
		return &guard{ctx: ctx, group: g, task: current, log: log, isPass: true}
	}
}

// launch watches a task on a goroutine of its own, once those that it depends on are ready.
func (w *Watchers) launch(ctx context.Context, task *watchedTask, t *queuedTask, config watch.Config) {
	refusalIsFatal := !t.group.isAccepted && t.unmade == nil && t.command == nil
	var needs []*watchedTask
	for _, needed := range t.needs {
		other := w.byName[needed.Name]
		needs = append(needs, other)
		if !other.isReady() {
			task.letNextStart(nil)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	task.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		defer task.letNextStart(nil)
		for _, needed := range needs {
			select {
			case <-needed.ready:
			case <-ctx.Done():
				return
			}
		}
		task.watch(ctx, task.withCallbacks(config), refusalIsFatal)
	})
}

// watchedTask is a task that is, or was, being watched.
type watchedTask struct {
	*Task
	// stop is nil once it has been stopped.
	stop func()
	// started gets one value, when the next task may start: this one is ready, or has to
	// wait for something. A value other than nil is a refusal that ends the whole watch.
	started     chan error
	sendStarted sync.Once
	// ready is closed after the first full pass or, if others depend on the task's
	// command, once that has succeeded.
	ready chan struct{}
}

func (t *watchedTask) isReady() bool {
	select {
	case <-t.ready:
		return true
	default:
		return false
	}
}

// letNextStart sends to started, and reports whether it was the first call, which alone does.
func (t *watchedTask) letNextStart(refusal error) (wasFirst bool) {
	t.sendStarted.Do(func() {
		t.started <- refusal
		wasFirst = true
	})
	return wasFirst
}

// withCallbacks has the watch report its passes, and say when the task is ready or has to wait.
func (t *watchedTask) withCallbacks(config watch.Config) watch.Config {
	markReady := sync.OnceFunc(func() {
		close(t.ready)
		t.letNextStart(nil)
	})
	config.OnPass = t.OnSync
	config.OnWaiting = func() { t.letNextStart(nil) }
	if !t.hasDependants || !t.hasCommand() || t.Job.DryRun {
		config.OnReady = markReady
		return config
	}
	hasHadPass := false // Both callbacks run on the watcher's goroutine.
	config.OnReady = func() { hasHadPass = true }
	config.OnIdle = func(isDone bool) {
		switch {
		case !hasHadPass:
		case isDone:
			markReady()
		case t.letNextStart(nil):
			t.note("", "the tasks that depend on this one wait until its command has succeeded")
		}
	}
	return config
}

// watch returns when the context ends, or with a fatal refusal. It waits any other out.
func (t *watchedTask) watch(ctx context.Context, config watch.Config, refusalIsFatal bool) {
	var lastRefusal string
	for {
		err := watch.Watch(ctx, t.Job, config)
		if err == nil {
			return
		}
		if refusalIsFatal && t.letNextStart(err) {
			return
		}
		if err.Error() != lastRefusal {
			lastRefusal = err.Error()
			t.OnSync(report.Result{}, nil, err)
		}
		t.letNextStart(nil)
		if work.Pause(ctx, RefusalRetry) != nil {
			return
		}
	}
}
