package treesync

import (
	"context"
	"fmt"

	"github.com/treesync/treesync/internal/shell"
)

// ExecError says that the sync succeeded, and Spec.Exec then failed.
type ExecError struct {
	Line string
	// Err is an [*os/exec.ExitError] if the command ran.
	Err error
}

func (e *ExecError) Error() string { return fmt.Sprintf("the command %q failed: %v", e.Line, e.Err) }

// Unwrap returns the cause.
func (e *ExecError) Unwrap() error { return e.Err }

func (j *job) exec(ctx context.Context) error {
	command := j.spec.Exec
	if command.Line == "" || j.spec.DryRun {
		return nil
	}
	process := shell.Command(ctx, command.Line)
	process.Dir, process.Stdout, process.Stderr = j.spec.Dir, command.Stdout, command.Stderr
	err := shell.Run(process)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return &ExecError{Line: command.Line, Err: err}
}
