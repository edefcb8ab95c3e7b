package tasks

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treesync/treesync/internal/work"
	"github.com/treesync/treesync/pkg/treesync"
)

// refusalRetry is the pause before a task or an edit that was refused is tried again.
const refusalRetry = 2 * time.Second

// watchers is the running watches of one version of the file.
type watchers struct {
	*schedule
	// isFirst says that a refusal ends the whole watch. After a reload it is waited out.
	isFirst bool
	byName  map[string]*watcher
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// watcher watches one task.
type watcher struct {
	*step
	calls   *callbacks
	options treesync.WatchOptions
	// holdsDependants says that other tasks depend on it, and must wait for its command too.
	holdsDependants bool
	// turnEnded takes the first of: a full pass (and such a command), a wait for a
	// source, or a refusal that is fatal.
	turnEnded chan error
	endTurn   sync.Once
	// passed is closed after the first full pass, and once such a command has succeeded.
	passed chan struct{}
}

// start starts each task once the one before has had its first pass, whose output it
// may read. A task that waits for a source holds up only those that depend on it.
func (w *watchers) start(ctx context.Context) error {
	ctx, w.cancel = context.WithCancel(ctx)
	w.byName = map[string]*watcher{}
	earlier := unmade{}
	for _, t := range w.steps {
		waits := w.mustWait(t, earlier)
		if w.isFirst && !w.lacksInput(t, earlier) {
			if err := w.checkInTurn(ctx, t); err != nil {
				return err
			}
		}
		affectsOthers := t.member.Affects()
		if err := w.startTask(ctx, t, waits); err != nil {
			return &Error{Task: t.Name, Err: err}
		}
		w.noteChanged(t, affectsOthers)
		earlier.add(t)
	}
	return nil
}

// mustWait reports whether the task's sources may be missing for now.
func (w *watchers) mustWait(t *step, earlier unmade) bool {
	// The command may make them only after a later change, or have been left out by a dry run.
	_, awaitsCommand := earlier.commandFor(t)
	return w.calls.Wait || awaitsCommand || w.lacksInput(t, earlier)
}

// lacksInput reports whether the task reads the output of an earlier one that has written none.
func (w *watchers) lacksInput(t *step, earlier unmade) bool {
	for _, feed := range t.member.Feeds() {
		maker := feed.Maker.Name
		if earlier[maker] != nil && (w.calls.isDryRun() || w.isPending(maker)) {
			return true
		}
	}
	return false
}

// isPending reports whether a task that has been started has yet to have its first pass.
func (w *watchers) isPending(name string) bool {
	select {
	case <-w.byName[name].passed:
		return false
	default:
		return true
	}
}

// startTask returns when the next task may start.
func (w *watchers) startTask(ctx context.Context, t *step, waits bool) error {
	task := &watcher{
		step:      t,
		calls:     w.calls,
		options:   treesync.WatchOptions{Debounce: w.calls.Debounce, Poll: w.calls.Poll, Wait: waits},
		turnEnded: make(chan error, 1),
		passed:    make(chan struct{}),
	}
	dependsOnTask := func(other *step) bool { return slices.Contains(other.DependsOn, t.Name) }
	task.holdsDependants = t.hasCommand() && !w.calls.isDryRun() && slices.ContainsFunc(w.steps, dependsOnTask)
	var dependencies []*watcher
	for _, name := range t.DependsOn {
		dependencies = append(dependencies, w.byName[name])
	}
	if slices.ContainsFunc(t.DependsOn, w.isPending) {
		task.yield(nil)
	}
	w.byName[t.Name] = task
	w.giveHints(t)
	w.running.Go(func() {
		defer task.yield(nil)
		if awaitFirstPasses(ctx, dependencies) {
			task.watch(ctx, w.isFirst)
		}
	})
	return <-task.turnEnded
}

// awaitFirstPasses returns false if the context ends first.
func awaitFirstPasses(ctx context.Context, tasks []*watcher) bool {
	for _, task := range tasks {
		select {
		case <-task.passed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (w *watchers) stop() {
	w.cancel()
	w.running.Wait()
}

// inheritCommands makes the tasks run the commands that the stopped watchers still owed.
func (w *watchers) inheritCommands(stopped *watchers) {
	isOwed := map[string]bool{}
	for _, t := range stopped.steps {
		isOwed[t.Name] = t.member.Command.Owed
	}
	for _, t := range w.steps {
		t.member.Command.Owed = isOwed[t.Name]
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

func (t *watcher) watch(ctx context.Context, refusalIsFatal bool) {
	spec, options := t.Spec, t.options
	if options.Wait {
		spec.OnWarning = t.warned
	}
	var hasSynced atomic.Bool
	endFirstPass := t.firstPassEnder()
	options.OnSync = func(result treesync.Result, err error) {
		t.calls.synced(t.Name, result, err)
		if result.Partial {
			return
		}
		hasSynced.Store(true)
		if !t.holdsDependants {
			endFirstPass(true)
		}
	}
	if t.holdsDependants {
		t.member.Command.OnIdle = func(isDone bool) {
			if hasSynced.Load() {
				endFirstPass(isDone)
			}
		}
	}
	var lastRefusal string
	for {
		err := treesync.Watch(ctx, spec, options)
		if err == nil {
			return
		}
		if refusalIsFatal {
			wasInTurn := t.yield(err)
			if wasInTurn {
				return
			}
		}
		if err.Error() != lastRefusal {
			lastRefusal = err.Error()
			t.calls.synced(t.Name, treesync.Result{}, err)
		}
		t.yield(nil)
		if work.Pause(ctx, refusalRetry) != nil {
			return
		}
	}
}

// firstPassEnder returns a function that ends the task's turn and, once it is given
// true, lets the tasks that depend on it start.
func (t *watcher) firstPassEnder() func(isDone bool) {
	release := sync.OnceFunc(func() { close(t.passed) })
	return func(isDone bool) {
		if isDone {
			release()
			t.yield(nil)
			return
		}
		wasInTurn := t.yield(nil)
		if wasInTurn {
			t.calls.warn(t.Name, WarnNote, "", "the tasks that depend on this one wait until its command has succeeded")
		}
	}
}

func (t *watcher) warned(warning treesync.Warning) {
	if t.Spec.OnWarning != nil {
		t.Spec.OnWarning(warning)
	}
	if warning.Kind == treesync.WarnWaiting {
		t.yield(nil)
	}
}
