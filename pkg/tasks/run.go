package tasks

import (
	"context"
	"errors"

	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/pkg/treesync"
)

func (s *schedule) run(ctx context.Context) error {
	if s.calls.isDryRun() {
		return s.dryRun(ctx)
	}
	for _, t := range s.steps {
		if err := s.checkInTurn(ctx, t); err != nil {
			return err
		}
		affectsOthers := t.member.Affects()
		s.giveHints(t)
		result, err := s.sync(ctx, t)
		s.calls.synced(t.Name, result, err)
		if err == nil && result.Changed() {
			err = s.runCommand(ctx, t)
			s.noteChanged(t, affectsOthers)
		}
		if err != nil {
			return &Error{Task: t.Name, Err: err}
		}
	}
	return nil
}

// sync leaves the command out, so that the results can be reported before it starts.
func (s *schedule) sync(ctx context.Context, t *step) (treesync.Result, error) {
	spec := t.Spec
	spec.Exec, spec.Restart = treesync.Command{}, false
	if s.calls.Confirm == nil {
		return treesync.Sync(ctx, spec)
	}
	plan, err := treesync.Prepare(ctx, spec)
	if err != nil {
		return treesync.Result{}, err
	}
	defer func() { _ = plan.Close() }() // Its error is always nil.
	if err := s.calls.confirm(t.Name, plan); err != nil {
		return treesync.Result{}, err
	}
	return plan.Apply(ctx)
}

func (s *schedule) runCommand(ctx context.Context, t *step) error {
	spec := t.Spec
	if spec.Restart {
		s.calls.warn(t.Name, WarnNote, "", "the command is a server (restart: true), and is started only when watching")
		return nil
	}
	command := shell.Job{Line: spec.Exec.Line, Dir: spec.Dir, Env: spec.ExecEnv, Stdout: spec.Exec.Stdout, Stderr: spec.Exec.Stderr}
	err := command.Run(ctx)
	if failed, ok := errors.AsType[*shell.Error](err); ok {
		return (*treesync.ExecError)(failed)
	}
	return err
}

func (s *schedule) dryRun(ctx context.Context) error {
	earlier := unmade{}
	for _, t := range s.steps {
		note, isEarly := earlier.note(t)
		t.member.Provisional = isEarly
		if isEarly {
			s.note(t, note)
		} else if err := s.checkInTurn(ctx, t); err != nil {
			return err
		}
		s.giveHints(t)
		result, err := treesync.Sync(ctx, t.Spec)
		excuse, isExcused := earlier.excuse(t, err)
		if isExcused {
			if !isEarly {
				s.note(t, excuse)
			}
			earlier.add(t)
			continue
		}
		if refusal := refusalOfContents(err); refusal != nil && isEarly {
			s.calls.warn(t.Name, WarnNote, refusal.Path, "as things stand it would be refused: "+refusal.Cause)
			earlier.add(t)
			continue
		}
		s.calls.synced(t.Name, result, err)
		if err != nil {
			return &Error{Task: t.Name, Err: err}
		}
		if isEarly || result.Changed() {
			earlier.add(t)
		}
	}
	return nil
}

func (s *schedule) explain(ctx context.Context, path string, found func(string, treesync.Explanation)) error {
	earlier := unmade{}
	for _, t := range s.steps {
		_, t.member.Provisional = earlier.feed(t)
		explanation, err := treesync.Explain(ctx, t.Spec, path)
		note, isEarly := earlier.note(t)
		excuse, isExcused := earlier.excuse(t, err)
		earlier.add(t)
		if isExcused {
			if !isEarly {
				note = excuse
			}
			s.note(t, note)
			continue
		}
		if explanation.Verdict != "" {
			found(t.Name, explanation)
		}
		if err != nil {
			return &Error{Task: t.Name, Err: err}
		}
	}
	return nil
}

func (s *schedule) note(t *step, note treesync.Warning) {
	s.calls.warn(t.Name, note.Kind, note.Path, note.Message)
}
