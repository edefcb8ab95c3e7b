package shell

import (
	"context"
	"fmt"
	"io"
)

// Job is a line for the system's shell, with its surroundings. One without a line does nothing.
type Job struct {
	Line, Dir string
	// Env holds NAME=value entries that are added to the environment.
	Env            []string
	Stdout, Stderr io.Writer
}

// Error says that a job failed. The public package documents its twin.
type Error struct {
	Line string
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("the command %q failed: %v", e.Line, e.Err) }

// Run runs the job to its end. The error is an *Error, or the context's.
func (j Job) Run(ctx context.Context) error {
	if j.Line == "" {
		return nil
	}
	process := Command(ctx, j.Line)
	process.Dir, process.Stdout, process.Stderr = j.Dir, j.Stdout, j.Stderr
	process.Env = append(process.Environ(), j.Env...)
	err := Run(process)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return &Error{Line: j.Line, Err: err}
}
