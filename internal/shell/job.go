// Package shell runs a command line through the system's shell, and stops it
// together with its children.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/treesync/treesync/internal/work"

	"github.com/treesync/treesync/internal/report"
)

const (
	commandGrace = 2 * time.Second
	serverGrace  = 5 * time.Second
	// LongestStop is the time within which a job is killed, once its context has ended.
	LongestStop = serverGrace + time.Second
	// outputGrace is how long output is still read after the shell has exited.
	outputGrace        = 2 * time.Second
	backgroundInterval = time.Second
	stopInterval       = 10 * time.Millisecond
)

var errServerEnded = errors.New("exit status 0")

// Job is a line for the system's shell, with its surroundings. One without a line does nothing.
type Job struct {
	Line, Dir      string
	Env            []string
	Stdout, Stderr io.Writer
}

// Error says that a job failed. The public package documents its twin.
// Error says that a command failed, or that a server ended by itself.
type Error struct {
	Line string
	// Err is an [*os/exec.ExitError] if the command ran.
	Err error
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	if errors.Is(e.Err, errServerEnded) {
		return fmt.Sprintf("the server %s has ended by itself, with %v", report.Quote(e.Line), e.Err)
	}
	return fmt.Sprintf("the command %s failed: %v", report.Quote(e.Line), e.Err)
}

func (j Job) Check() error {
	if j.Line == "" {
		return nil
	}
	return checkForShell(j)
}

// Run runs the job until its shell exits, and leaves alone what that has put in
// the background. The error is an *Error, or the context's.
func (j Job) Run(ctx context.Context) error { return j.run(ctx, false) }

// Serve runs the job as a server, of which no process outlives the call. It
// returns once the shell has failed, all have exited, or the context has ended.
// A server is not meant to end, so the error is never nil.
func (j Job) Serve(ctx context.Context) error { return j.run(ctx, true) }

func (j Job) run(ctx context.Context, isServer bool) error {
	if j.Line == "" {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	command := shellCommand(j.Line)
	command.Dir, command.Stdout, command.Stderr = j.Dir, j.Stdout, j.Stderr
	command.Env = append(command.Environ(), j.Env...)
	command.WaitDelay = outputGrace
	err := supervise(ctx, command, isServer)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return &Error{Line: j.Line, Err: err}
}

func supervise(ctx context.Context, command *exec.Cmd, isServer bool) error {
	grace := commandGrace
	if isServer {
		// Some servers end when their input does, so this one is never closed while they run.
		input, heldOpen, err := os.Pipe()
		if err != nil {
			return err
		}
		defer func() { _, _ = input.Close(), heldOpen.Close() }()
		command.Stdin, grace = input, serverGrace
	}
	processes, err := start(command, isServer)
	if err != nil {
		return err
	}
	defer processes.release()
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()

	select {
	case <-ctx.Done():
		processes.stop(grace)
		return <-exited
	case err = <-exited:
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // It succeeded, and left something running in the background.
	}
	if !isServer {
		return err
	}
	if err == nil {
		err = errServerEnded
		for ctx.Err() == nil && processes.exists() { // The shell has put the server in the background.
			_ = work.Pause(ctx, backgroundInterval)
		}
	}
	// What a crashed server leaves behind could keep its port from the next one.
	processes.stop(grace)
	return err
}

func awaitEnd(processes *family, patience time.Duration) (ended bool) {
	deadline := time.Now().Add(patience)
	for processes.exists() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(stopInterval)
	}
	return true
}
