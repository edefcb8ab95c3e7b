package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/treesync"
)

// checkOverlaps refuses if one of the tasks would delete the output or a source
// of any other in the file.
func checkOverlaps(ctx context.Context, tasks, all []taskfile.Task) error {
	for i, task := range tasks {
		_, maker := unmadeSource(task, tasks[:i])
		for _, other := range all {
			if other.Name == task.Name {
				continue
			}
			err := treesync.CheckOverlap(ctx, task.Spec, other.Spec)
			refusal, refused := errors.AsType[*treesync.RefusalError](err)
			switch {
			case err == nil:
			case !refused || !errors.Is(err, treesync.ErrOverlap):
				return err
			case refusal.Path == "":
				return overlapError(task, "the output", other, refusal.Advice)
			case maker == "": // Otherwise the task may yet come to give that source.
				return overlapError(task, fmt.Sprintf("%q, a source", refusal.Path), other, refusal.Advice)
			}
		}
	}
	return nil
}

// checkInTurn checks a task again once the earlier ones have run, if they may
// have made something that the first check could not know.
func (r *runner) checkInTurn(ctx context.Context, task taskfile.Task, earlier []taskfile.Task, anyChanged bool) error {
	if _, maker := unmadeSource(task, earlier); r.dryRun || maker == "" && !anyChanged {
		return nil
	}
	return checkOverlaps(ctx, []taskfile.Task{task}, r.all)
}

func overlapError(task taskfile.Task, lost string, other taskfile.Task, advice string) error {
	return fmt.Errorf("the task %q would delete %s of the task %q; in %[1]q, %[4]s", task.Name, lost, other.Name, advice)
}

// unmadeSource finds a source of the task that overlaps the output of an earlier one.
func unmadeSource(task taskfile.Task, earlier []taskfile.Task) (source, maker string) {
	absolute := func(path string) string {
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(task.Spec.Dir, path))
		}
		return path
	}
	within := func(path, dir string) bool {
		below, err := filepath.Rel(absolute(dir), absolute(path))
		return err == nil && filepath.IsLocal(below)
	}
	for _, from := range task.Spec.From {
		for _, other := range earlier {
			if within(from.Path, other.Spec.Into) || within(other.Spec.Into, from.Path) {
				return from.Path, other.Name
			}
		}
	}
	return "", ""
}
