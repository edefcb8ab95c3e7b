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
	"sync"
	"time"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

const (
	// commandGrace and serverGrace are how long a job has to end before it is killed.
	commandGrace = 2 * time.Second
	serverGrace  = 5 * time.Second
	// LongestStop is the time within which a job is killed, once its context has ended.
	LongestStop = serverGrace + time.Second
	// outputGrace is how long output is still read after the shell has exited.
	outputGrace = 2 * time.Second
	// backgroundInterval is how often a server whose shell has exited is looked at.
	backgroundInterval = time.Second
	// stopInterval is how often processes that were told to end are looked at.
	stopInterval = 10 * time.Millisecond
)

// errServerEnded is the cause of the Error for a server that exits without failing.
var errServerEnded = errors.New("exit status 0")

// Job is a line for the system's shell, with its surroundings. One without a line does nothing.
type Job struct {
	// Line runs in the directory Dir or, if that is empty, in the current one.
	Line, Dir string
	// Env holds NAME=value entries that are added to the environment.
	Env []string
	// Stdout and Stderr receive the output. Nil discards it.
	Stdout, Stderr io.Writer
	// StopSignal asks the job's processes to end, before they are killed.
	StopSignal Signal
}

// Error says that the sync succeeded, and its command then failed.
type Error struct {
	// Line is the command, as it was given.
	Line string
	// Err is the cause: mostly an *exec.ExitError.
	Err error
}

func (e *Error) Error() string {
	if errors.Is(e.Err, errServerEnded) {
		return fmt.Sprintf("the server %s has ended by itself, with %v", report.Quote(e.Line), e.Err)
	}
	return fmt.Sprintf("the command %s failed: %v", report.Quote(e.Line), e.Err)
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// Check says why this system's shell cannot run the job as it is written.
func (j Job) Check() error {
	if j.Line == "" {
		return nil
	}
	return checkForShell(j)
}

// Run runs the job until its shell exits, and leaves alone what that has put in
// the background. The error is an *Error, or the context's.
func (j Job) Run(ctx context.Context) error { return j.execute(ctx, j.runCommand) }

// Serve runs the job as a server, of which no process outlives the call, or this
// process if it is killed. It returns once the shell has failed, all have exited,
// or the context has ended. A server is not meant to end, so the error is never nil.
func (j Job) Serve(ctx context.Context) error { return j.execute(ctx, j.runServer) }

// execute has the line run by runCommand or runServer, and words the error.
func (j Job) execute(ctx context.Context, run func(context.Context, *exec.Cmd) error) error {
	if j.Line == "" {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	command := shellCommand(j.Line)
	command.Dir = j.Dir
	command.Stdout, command.Stderr = j.Stdout, j.Stderr
	command.Env = append(command.Environ(), j.Env...)
	command.WaitDelay = outputGrace

	err := run(ctx, command)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return &Error{Line: j.Line, Err: err}
}

func (j Job) runCommand(ctx context.Context, command *exec.Cmd) error {
	processes, err := startCommand(command)
	if err != nil {
		return err
	}
	defer processes.release()
	return awaitShell(ctx, command, func() { processes.stop(j.StopSignal, commandGrace) })
}

func (j Job) runServer(ctx context.Context, command *exec.Cmd) error {
	// Some servers end when their input does, so this one is never closed while they run.
	input, heldOpen, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _, _ = input.Close(), heldOpen.Close() }()
	command.Stdin = input

	processes, err := startServer(command, j.StopSignal)
	if err != nil {
		return err
	}
	defer processes.release()
	stop := sync.OnceFunc(func() { processes.stop(j.StopSignal, serverGrace) })
	defer stop() // What a crashed server leaves behind could keep its port from the next one.

	if err := awaitShell(ctx, command, stop); err != nil {
		return err
	}
	for ctx.Err() == nil && processes.exists() { // The shell has put the server in the background.
		_ = work.Pause(ctx, backgroundInterval)
	}
	return errServerEnded
}

// awaitShell waits for a started shell to exit, and calls stop if the context ends first.
func awaitShell(ctx context.Context, command *exec.Cmd, stop func()) error {
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	select {
	case <-ctx.Done():
		stop()
		return <-exited
	case err := <-exited:
		if errors.Is(err, exec.ErrWaitDelay) {
			return nil // It succeeded, and left something running in the background.
		}
		return err
	}
}

// awaitEnd reports whether all the processes have ended within a time.
func awaitEnd(processes *processTree, limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for processes.exists() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(stopInterval)
	}
	return true
}
