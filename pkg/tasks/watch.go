package tasks

import (
	"context"
	"reflect"

	"github.com/treesync/treesync/pkg/treesync"
)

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
	err = current.start(ctx)
	if err != nil || ctx.Err() != nil {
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
		next := &watchers{schedule: s}
		next.inheritCommands(current)
		f, current = edited, next
		_ = current.start(ctx) // Only the first can be refused.
	}
}
