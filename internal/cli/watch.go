package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/internal/textfile"
	"github.com/treesync/treesync/pkg/treesync"
)

const (
	// reloadInterval is how often the task file is looked at. It is read once two
	// looks agree, since half a file could lack its preserve patterns.
	reloadInterval = 200 * time.Millisecond
	// refusalRetry is the pause before a refused edit of the task file is tried again.
	refusalRetry = 2 * time.Second
)

// watchers is the running watches of one version of the tasks.
type watchers struct {
	tasks   []taskfile.Task
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (w *watchers) stop() {
	w.cancel()
	w.running.Wait()
}

func (r *runner) watchAll(ctx context.Context, tasks []taskfile.Task) error {
	current, err := r.startWatchers(ctx, tasks, true)
	defer func() { current.stop() }()
	if err != nil {
		return err
	}
	if !r.quiet && ctx.Err() == nil {
		r.out.warn("", "", "watching for changes; Ctrl-C stops")
	}
	if r.file == nil {
		<-ctx.Done()
	}
	for edits := (&reloader{runner: r}); ctx.Err() == nil; {
		if tasks, ok := edits.next(ctx); ok && !reflect.DeepEqual(tasks, current.tasks) {
			current.stop()
			if !r.quiet {
				r.out.warn("", "", "reloaded "+r.file.path)
			}
			current, _ = r.startWatchers(ctx, tasks, false)
		}
	}
	return nil
}

// startWatchers starts each task once the one before has had its first pass,
// whose output it may read. Unless strict, a refusal there is waited out.
func (r *runner) startWatchers(ctx context.Context, tasks []taskfile.Task, strict bool) (*watchers, error) {
	w := &watchers{tasks: tasks}
	ctx, w.cancel = context.WithCancel(ctx)
	for i, task := range tasks {
		if strict {
			if err := r.checkInTurn(ctx, task, tasks[:i], false); err != nil {
				return w, err
			}
		}
		firstPass := make(chan error, 1)
		w.running.Go(func() { r.watchTask(ctx, task, strict, firstPass) })
		if err := <-firstPass; err != nil {
			return w, r.inContext(task, err)
		}
	}
	return w, nil
}

func (r *runner) watchTask(ctx context.Context, task taskfile.Task, strict bool, firstPass chan<- error) {
	spec, printer := r.prepare(task)
	started := sync.OnceFunc(func() { close(firstPass) })
	defer started()
	isFirst, errs := true, &errorLog{out: r.out}
	options := treesync.WatchOptions{Poll: *cmp.Or(r.poll, new(time.Duration))}
	if r.debounce != nil {
		options.Debounce = cmp.Or(*r.debounce, -1)
	}
	options.OnSync = func(result treesync.Result, err error) {
		if isFirst || result.Changed() || result.Metadata > 0 {
			printer.summary(result)
		}
		if _, execFailed := errors.AsType[*treesync.ExecError](err); execFailed {
			if !diedOfInterrupt(ctx) {
				r.out.reportError(r.inContext(task, err))
			}
		} else if err != nil {
			errs.report(r.inContext(task, err))
		} else if !result.Partial && errs.clear() && !r.quiet {
			r.out.warn(task.Name, "", "in sync again")
		}
		if !result.Partial {
			isFirst = false
			started()
		}
	}
	for ctx.Err() == nil {
		if err := treesync.Watch(ctx, spec, options); err != nil && strict {
			firstPass <- err
			return
		} else if err != nil {
			errs.report(r.inContext(task, err))
			started()
			pause(ctx, refusalRetry)
		}
	}
}

// reloader waits for edits of the task file that are fit to run.
type reloader struct {
	*runner
	errs errorLog
	seen fileVersion
	// retryAt is set while the text is sound, but the tasks are refused as things stand.
	retryAt time.Time
}

// next looks once, after a pause.
func (r *reloader) next(ctx context.Context) ([]taskfile.Task, bool) {
	pause(ctx, reloadInterval)
	before := r.seen
	r.seen = versionOf(r.file.path)
	isEdited, isRetry := r.seen != r.file.loaded, !r.retryAt.IsZero() && time.Now().After(r.retryAt)
	if r.seen != before || !isEdited && !isRetry {
		return nil, false
	}
	if r.retryAt, r.errs.out = (time.Time{}), r.out; isEdited {
		r.errs.clear()
	}
	tasks, all, err := r.file.load()
	if err == nil {
		if err = cmp.Or(checkOverlaps(ctx, tasks, all), r.rehearse(ctx, tasks)); err != nil {
			r.retryAt = time.Now().Add(refusalRetry)
		}
	}
	if err != nil && ctx.Err() == nil && r.errs.report(err) {
		r.out.warn("", "", "keeping the old tasks")
	}
	return tasks, err == nil && versionOf(r.file.path) == r.seen
}

// rehearse returns the refusal that the tasks' first passes would meet.
func (r *reloader) rehearse(ctx context.Context, tasks []taskfile.Task) error {
	for i, task := range tasks {
		task.Spec.DryRun = true
		_, err := treesync.Sync(ctx, task.Spec)
		_, maker := unmadeSource(task, tasks[:i])
		if _, refused := errors.AsType[*treesync.RefusalError](err); refused && (maker == "" || !lacksSource(err)) {
			return r.inContext(task, err)
		}
	}
	return nil
}

// fileVersion tells the versions of a small file apart. Its text is part of it,
// since an edit may keep the size and, on a coarse volume, the time.
type fileVersion struct {
	modified int64
	text     string
}

func versionOf(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return fileVersion{}
	}
	version := fileVersion{modified: info.ModTime().UnixNano()}
	if info.Size() <= textfile.MaxSize {
		text, _ := os.ReadFile(path)
		version.text = string(text)
	}
	return version
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
