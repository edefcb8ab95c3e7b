package cli

import (
	"context"
	"sync"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

// singleSync is the target of the sync command. It takes the options of a task
// file, and reports as one task without a name.
type singleSync struct{ spec treesync.Spec }

func (s singleSync) Run(ctx context.Context, options tasks.Options) error {
	spec := s.with(options)
	// The command runs from here, so that the results are out before it starts.
	command := spec.Exec
	spec.Exec = treesync.Command{}
	result, err := syncIfConfirmed(ctx, spec, options.Confirm)
	options.OnSync("", result, err)
	if err != nil || !result.Changed() || result.DryRun {
		return err
	}
	return command.Run(ctx, spec.Dir)
}

func syncIfConfirmed(ctx context.Context, spec treesync.Spec, confirm func(string, *treesync.Plan) error) (treesync.Result, error) {
	if confirm == nil {
		return treesync.Sync(ctx, spec)
	}
	plan, err := treesync.Prepare(ctx, spec)
	if err != nil {
		return treesync.Result{}, err
	}
	defer func() { _ = plan.Close() }() // Its error is always nil.
	if err := confirm("", plan); err != nil {
		return treesync.Result{}, err
	}
	return plan.Apply(ctx)
}

func (s singleSync) Watch(ctx context.Context, options tasks.Options) error {
	watching := sync.OnceFunc(options.OnWatching)
	spec := s.with(options)
	spec.OnWarning = func(warning treesync.Warning) {
		options.OnWarning("", warning)
		if options.Wait && warning.Kind == treesync.WarnWaiting {
			watching()
		}
	}
	return treesync.Watch(ctx, spec, treesync.WatchOptions{
		Debounce: options.Debounce,
		Poll:     options.Poll,
		Wait:     options.Wait,
		OnSync: func(result treesync.Result, err error) {
			options.OnSync("", result, err)
			if !result.Partial {
				watching()
			}
		},
	})
}

func (s singleSync) Explain(ctx context.Context, path string, options tasks.Options, found func(string, treesync.Explanation)) error {
	explanation, err := treesync.Explain(ctx, s.with(options), path)
	if explanation.Verdict != "" {
		found("", explanation)
	}
	return err
}

func (s singleSync) with(options tasks.Options) treesync.Spec {
	spec := s.spec
	spec.Terms = treesync.TermsFlags
	spec.CacheDir, spec.TrashDir, spec.Jobs = options.CacheDir, options.TrashDir, options.Jobs
	spec.Force = options.Force
	spec.DryRun, spec.Diff, spec.Strict = options.DryRun, options.Diff, options.Strict
	spec.Exec.Stdout, spec.Exec.Stderr = options.Stdout, options.Stderr
	spec.OnChange = unnamed(options.OnChange)
	spec.OnWarning = unnamed(options.OnWarning)
	spec.OnProgress = unnamed(options.OnProgress)
	return spec
}

func unnamed[T any](call func(task string, value T)) func(T) {
	if call == nil {
		return nil
	}
	return func(value T) { call("", value) }
}
