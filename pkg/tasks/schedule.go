package tasks

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/treesync/treesync/internal/bridge"
	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/treesync"
)

// schedule is the chosen tasks of a file, ready to run once or to be watched.
type schedule struct {
	calls *callbacks
	// group has all the file's tasks, chosen or not.
	group *engine.Group
	steps []*step
	// fedChanged says that a task has changed what another reads, so that the
	// first check no longer holds.
	fedChanged bool
}

// step is a task whose spec has the options applied, and has joined the group.
type step struct {
	taskfile.Task
	member *engine.Member
	// commandsBefore names the tasks with a command that it depends on, however indirectly.
	commandsBefore []string
}

func (f *File) newSchedule(calls *callbacks) (*schedule, error) {
	chosen, err := f.inOrder(calls.Names)
	if err != nil {
		return nil, err
	}
	s := &schedule{calls: calls, group: &engine.Group{FS: disk.New()}}
	steps := map[string]*step{}
	for _, task := range f.tasks {
		calls.configure(task.Name, &task.Spec)
		member, err := bridge.Join(s.group, task.Name, &task.Spec)
		if err != nil {
			return nil, &Error{Task: task.Name, Err: err}
		}
		steps[task.Name] = &step{Task: task, member: member}
	}
	for _, task := range chosen {
		t := steps[task.Name]
		for _, name := range t.DependsOn {
			t.dependOn(steps[name])
		}
		s.steps = append(s.steps, t)
	}
	return s, nil
}

func (t *step) dependOn(other *step) {
	if other.hasCommand() {
		t.commandsBefore = append(t.commandsBefore, other.Name)
	}
	t.commandsBefore = append(t.commandsBefore, other.commandsBefore...)
	slices.Sort(t.commandsBefore)
	t.commandsBefore = slices.Compact(t.commandsBefore)
}

// newCheckedSchedule also refuses what can be known before the first task runs.
func (f *File) newCheckedSchedule(ctx context.Context, calls *callbacks) (*schedule, error) {
	s, err := f.newSchedule(calls)
	if err != nil {
		return nil, err
	}
	earlier := unmade{}
	for _, t := range s.steps {
		if calls.Strict && len(t.Hints) > 0 {
			advice := "nothing was changed, because of " + t.Spec.Terms.Spell(option.Strict)
			return nil, &Error{Task: t.Name, Err: exported(report.Refuse(report.ErrStrict, "", t.Hints[0], advice))}
		}
		_, isFed := earlier.feed(t)
		if err := t.member.Check(ctx, isFed); err != nil {
			return nil, exported(err)
		}
		earlier.add(t)
	}
	return s, nil
}

// checkInTurn checks a task again once the earlier ones have run, if the first check could not be final.
func (s *schedule) checkInTurn(ctx context.Context, t *step) error {
	if !s.fedChanged && len(t.member.Feeds()) == 0 {
		return nil
	}
	return exported(t.member.Check(ctx, false))
}

// noteChanged is told of a task that has changed its destination.
func (s *schedule) noteChanged(t *step, affectsOthers bool) {
	s.fedChanged = s.fedChanged || affectsOthers
	if affectsOthers || t.hasCommand() {
		s.group.Forget()
	}
}

func (s *schedule) giveHints(t *step) {
	for _, hint := range t.Hints {
		s.calls.warn(t.Name, treesync.WarnHint, "", hint)
	}
}

// hasCommand reports whether the task has a command that runs to its end, unlike a server.
func (t *step) hasCommand() bool { return t.Spec.Exec.Line != "" && !t.Spec.Restart }

// exported gives an error of the group's check its public type.
func exported(err error) error {
	if refusal, ok := errors.AsType[*report.Refusal](err); ok {
		return (*treesync.RefusalError)(refusal.Readable())
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &treesync.FailureError{Failures: []*fs.PathError{failure}}
	}
	return err
}
