package tasks

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/work"
	"github.com/treesync/treesync/pkg/treesync"
)

// refusalRetry is the pause before a task or an edit that was refused is tried again.
const refusalRetry = 2 * time.Second

func (f *File) watch(ctx context.Context, calls *callbacks) error {
	if calls.Confirm != nil {
		return &treesync.RefusalError{Reason: treesync.ErrInvalidSpec, Cause: "a watch has no one plan to confirm", Advice: "leave Options.Confirm nil"}
	}
	s, err := f.newCheckedSchedule(ctx, calls)
	if err != nil {
		return err
	}
	current := &watchers{schedule: s, isFirst: true}
	defer func() { current.stop() }()
	if err := current.start(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	calls.watching()

	edits := &reloader{calls: calls, path: f.path, vars: f.vars, loaded: f.version}
	for {
		edited, s := edits.next(ctx)
		if edited == nil {
			return nil
		}
		if reflect.DeepEqual(edited.tasks, f.tasks) {
			continue
		}
		current.stop()
		calls.reloaded(nil)
		f, current = edited, &watchers{schedule: s}
		_ = current.start(ctx) // Only the first can be refused.
	}
}

// watchers is the running watches of one version of the file.
type watchers struct {
	*schedule
	// isFirst says that a refusal ends the whole watch. After a reload it is waited out.
	isFirst bool
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// start starts each task once the one before has had its first pass, whose output it may read.
func (w *watchers) start(ctx context.Context) error {
	ctx, w.cancel = context.WithCancel(ctx)
	earlier := unmade{}
	for _, t := range w.steps {
		if w.isFirst && !w.calls.isDryRun() {
			if err := w.checkInTurn(ctx, t); err != nil {
				return err
			}
		}
		affectsOthers := t.member.Affects()
		w.giveHints(t)
		options := treesync.WatchOptions{Debounce: w.calls.Debounce, Poll: w.calls.Poll, Wait: w.mustWait(t, earlier)}
		firstPass := make(chan error, 1)
		w.running.Go(func() { w.watchTask(ctx, t, options, firstPass) })
		if err := <-firstPass; err != nil {
			return &Error{Task: t.Name, Err: err}
		}
		w.noteChanged(t, affectsOthers)
		earlier.add(t)
	}
	return nil
}

// mustWait reports whether the task's sources may be missing although the earlier
// tasks have had their first passes: those wrote nothing, or their commands still run.
func (w *watchers) mustWait(t *step, earlier unmade) bool {
	_, isFed := earlier.feed(t)
	_, awaitsCommand := earlier.commandFor(t)
	return w.calls.Wait || awaitsCommand || (isFed && w.calls.isDryRun())
}

// watchTask closes firstPass when the next task may start, or sends the refusal that ends the watch.
func (w *watchers) watchTask(ctx context.Context, t *step, options treesync.WatchOptions, firstPass chan<- error) {
	started := sync.OnceFunc(func() { close(firstPass) })
	defer started()
	options.OnSync = func(result treesync.Result, err error) {
		w.calls.synced(t.Name, result, err)
		if !result.Partial {
			started()
		}
	}
	var lastRefusal string
	for {
		err := treesync.Watch(ctx, t.Spec, options)
		if err == nil {
			return
		}
		if w.isFirst {
			firstPass <- err
			return
		}
		if err.Error() != lastRefusal {
			lastRefusal = err.Error()
			options.OnSync(treesync.Result{}, err)
		}
		if work.Pause(ctx, refusalRetry) != nil {
			return
		}
	}
}

func (w *watchers) stop() {
	w.cancel()
	w.running.Wait()
}
