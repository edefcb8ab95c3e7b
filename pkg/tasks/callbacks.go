package tasks

import (
	"context"
	"io"
	"os"

	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/pkg/treesync"
)

// callbacks is the caller's options, and the gate through which all tasks call back.
type callbacks struct {
	Options
	gate callback.Gate
}

// newCallbacks starts a call of the package. Leave must be deferred.
func newCallbacks(ctx context.Context, options Options) (_ context.Context, c *callbacks, leave func()) {
	c = &callbacks{Options: options}
	workDir, _ := os.Getwd() // Without one, only absolute paths work.
	if c.CacheDir != "" {
		c.CacheDir = fsys.Join(workDir, c.CacheDir)
	}
	if c.TrashDir != "" {
		c.TrashDir = fsys.Join(workDir, c.TrashDir)
	}
	ctx, leave = c.gate.Enter(ctx)
	return ctx, c, leave
}

func (c *callbacks) isDryRun() bool { return c.DryRun || c.Diff }

// configure applies the options to a task's spec.
func (c *callbacks) configure(task string, spec *treesync.Spec) {
	spec.Terms = treesync.TermsKeys
	spec.CacheDir, spec.TrashDir, spec.Jobs = c.CacheDir, c.TrashDir, c.Jobs
	spec.Force = spec.Force || c.Force
	spec.DryRun, spec.Diff, spec.Strict = c.DryRun, c.Diff, c.Strict
	spec.Exec.Stdout, spec.Exec.Stderr = c.writer(c.Stdout), c.writer(c.Stderr)
	spec.OnChange = forTask(&c.gate, task, c.OnChange)
	spec.OnWarning = forTask(&c.gate, task, c.OnWarning)
	spec.OnProgress = forTask(&c.gate, task, c.OnProgress)
}

// forTask keeps nil as it is, which spares the engine the work of reporting.
func forTask[T any](gate *callback.Gate, task string, call func(string, T)) func(T) {
	if call == nil {
		return nil
	}
	return func(value T) {
		gate.Call(func() { call(task, value) })
	}
}

// writer makes a writer safe for commands that run at once. A file is handed to
// them as it is, so that they can tell a terminal.
func (c *callbacks) writer(w io.Writer) io.Writer {
	_, isFile := w.(*os.File)
	if w == nil || isFile {
		return w
	}
	return &gatedWriter{gate: &c.gate, to: w}
}

type gatedWriter struct {
	gate *callback.Gate
	to   io.Writer
}

func (w *gatedWriter) Write(data []byte) (n int, err error) {
	err = callback.ErrPanicked
	w.gate.Call(func() { n, err = w.to.Write(data) })
	return n, err
}

func (c *callbacks) warn(task string, kind treesync.WarningKind, path, message string) {
	if c.OnWarning != nil {
		c.gate.Call(func() { c.OnWarning(task, treesync.Warning{Kind: kind, Path: path, Message: report.Readable(message)}) })
	}
}

func (c *callbacks) synced(task string, result treesync.Result, err error) {
	if c.OnSync != nil {
		c.gate.Call(func() { c.OnSync(task, result, err) })
	}
}

func (c *callbacks) confirm(task string, plan *treesync.Plan) error {
	err := callback.ErrPanicked
	c.gate.Call(func() { err = c.Confirm(task, plan) })
	return err
}

func (c *callbacks) watching() {
	if c.OnWatching != nil {
		c.gate.Call(c.OnWatching)
	}
}

func (c *callbacks) reloaded(err error) {
	if c.OnReload != nil {
		c.gate.Call(func() { c.OnReload(err) })
	}
}
