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

const RefusalRetry = 2 * time.Second

// Watchers keeps the destinations of a group true. Its methods are for one goroutine.
type Watchers struct {
	// Config says how to watch. What it says of one job is filled in for each task.
	Config watch.Config
	// MayBeReplaced says that another group may take over, so that even a lone task is guarded.
	MayBeReplaced bool

	group  atomic.Pointer[Group]
	byName map[string]*watcher
}

type watcher struct {
	*Task
	// stop is nil once it has been stopped.
	stop func()
	// turnEnded takes the first of: a full pass (and a command that others wait for),
	// a wait for a source, or a refusal that is fatal.
	turnEnded chan error
	endTurn   sync.Once
	// passed is closed after the first full pass, and once such a command has succeeded.
	passed chan struct{}
}

// Start starts each task once the one before has had its first pass, whose output it
// may read. A task that waits for a source holds up only those that depend on it.
// The error is a refusal, or the context's.
func (w *Watchers) Start(ctx context.Context, g *Group) error {
	if err := g.checkAll(ctx); err != nil {
		return err
	}
	w.byName = map[string]*watcher{}
	return w.start(ctx, g)
}

// Replace hands over to a group that has been rehearsed, and calls onStopped between
// the old tasks and the new. From then on, a refusal is waited out. A server goes on
// running if its task is unchanged, and no other has a claim on its destination.
func (w *Watchers) Replace(ctx context.Context, next *Group, isUnchanged map[string]bool, onStopped func()) {
	old := w.group.Load()
	isAlone := func(g *Group, name string) bool { return !g.layout().byTask[g.byName[name]].isShared() }
	w.stopUnless(func(t *watcher) bool {
		isSameServer := t.Job.Restart && isUnchanged[t.Name] && slices.Contains(next.chosen, next.byName[t.Name])
		return isSameServer && t.hasPassed() && isAlone(old, t.Name) && isAlone(next, t.Name)
	})
	onStopped()
	next.isAccepted = true
	_ = w.start(ctx, next) // Nothing of an accepted group is refused.
}

func (w *Watchers) Stop() { w.stopUnless(func(*watcher) bool { return false }) }

func (w *Watchers) stopUnless(stays func(*watcher) bool) {
	var stopping sync.WaitGroup
	for _, t := range w.byName {
		if t.stop != nil && !stays(t) {
			stopping.Go(t.stop)
			t.stop = nil
		}
	}
	stopping.Wait()
}

func (w *Watchers) start(ctx context.Context, g *Group) error {
	w.group.Store(g)
	return g.walk(ctx, func(t *queuedTask) error {
		before := w.byName[t.Name]
		if before != nil && before.stop != nil {
			return nil
		}
		task := &watcher{Task: t.Task, turnEnded: make(chan error, 1), passed: make(chan struct{})}
		w.byName[t.Name] = task
		w.launch(ctx, task, t)
		err := <-task.turnEnded
		t.hasChanged = task.hasPassed() && !t.Job.DryRun
		t.isPending = !t.hasChanged
		return err
	})
}

func (w *Watchers) launch(ctx context.Context, task *watcher, t *queuedTask) {
	if w.MayBeReplaced || len(t.group.tasks) > 1 {
		task.Job.Others = func(ctx context.Context, log *report.Log) engine.Others {
			g := w.group.Load() // A server outlives its group.
			current := g.byName[task.Name]
			g.outdateOutput(current) // The pass may find a new file in place, and copy nothing.
			return &guard{ctx: ctx, group: g, task: current, log: log, isPass: true}
		}
	}
	config := w.Config
	// A command may make the sources only after a later change, or be left out by a dry run.
	config.Wait = config.Wait || t.followsCommand || t.unmade != nil
	refusalIsFatal := !t.group.isAccepted && t.unmade == nil && t.command == nil

	var needs []*watcher
	for _, needed := range t.needs {
		other := w.byName[needed.Name]
		needs = append(needs, other)
		if !other.hasPassed() {
			task.yield(nil)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	task.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		defer task.yield(nil)
		for _, needed := range needs {
			select {
			case <-needed.passed:
			case <-ctx.Done():
				return
			}
		}
		task.watch(ctx, task.configure(config), refusalIsFatal)
	})
}

func (t *watcher) hasPassed() bool {
	select {
	case <-t.passed:
		return true
	default:
		return false
	}
}

// yield ends the task's turn, and reports whether it had not ended before.
func (t *watcher) yield(refusal error) (wasInTurn bool) {
	t.endTurn.Do(func() {
		t.turnEnded <- refusal
		wasInTurn = true
	})
	return wasInTurn
}

// configure has the watch end the task's turn, and release the tasks that depend on it.
func (t *watcher) configure(config watch.Config) watch.Config {
	pass := sync.OnceFunc(func() {
		close(t.passed)
		t.yield(nil)
	})
	config.OnPass, config.OnReady = t.OnSync, pass
	config.OnWaiting = func() { t.yield(nil) }
	if !t.hasDependants || !t.hasCommand() || t.Job.DryRun {
		return config
	}
	var isReady atomic.Bool
	config.OnReady = func() { isReady.Store(true) }
	config.OnIdle = func(isDone bool) {
		switch {
		case !isReady.Load():
		case isDone:
			pass()
		case t.yield(nil):
			t.note("", "the tasks that depend on this one wait until its command has succeeded")
		}
	}
	return config
}

func (t *watcher) watch(ctx context.Context, config watch.Config, refusalIsFatal bool) {
	var lastRefusal string
	for {
		err := watch.Watch(ctx, t.Job, config)
		if err == nil || (refusalIsFatal && t.yield(err)) {
			return
		}
		if err.Error() != lastRefusal {
			lastRefusal = err.Error()
			t.OnSync(report.Result{}, nil, err)
		}
		t.yield(nil)
		if work.Pause(ctx, RefusalRetry) != nil {
			return
		}
	}
}
