// Package cli is the treesync command: flags, output and exit codes. All that
// it does to files, the library does.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/work"
	"github.com/treesync/treesync/pkg/treesync"
)

const (
	exitOK      = 0
	exitFailed  = 1
	exitRefused = 2
	exitDrifted = 3
	// exitSignal, plus the signal's number, is the exit code after one.
	exitSignal = 128
)

// errDrifted is what --check ends in. The list has said the rest.
var errDrifted = errors.New("the destination has drifted")

// Main runs the command line, and returns the exit code.
func Main() int {
	tuneRuntime()
	ctx, stop := untilSignal()
	defer stop()
	out := newConsole(os.Stdout, os.Stderr)
	err := newRoot(out).ExecuteContext(ctx)
	if caught, ok := errors.AsType[interruption](context.Cause(ctx)); ok {
		return exitSignal + int(caught.signal)
	}
	out.reportError(err)
	code := exitCode(err)
	if err := out.flush(); err != nil {
		out.reportError(fmt.Errorf("writing the output: %w", err))
		return max(code, exitFailed)
	}
	return code
}

func exitCode(err error) int {
	_, failed := errors.AsType[*treesync.FailureError](err)
	_, execFailed := errors.AsType[*treesync.ExecError](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errDrifted):
		return exitDrifted
	case failed || execFailed:
		return exitFailed
	}
	return exitRefused
}

type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return i.signal.String() }

// diedOfInterrupt is asked when a command has failed. A terminal sends Ctrl-C to the
// command too, whose end may be noticed a moment before our own signal is.
func diedOfInterrupt(ctx context.Context) bool {
	return work.Pause(ctx, 100*time.Millisecond) != nil
}

// untilSignal returns a context that SIGHUP, SIGINT or SIGTERM ends. If the clean-up
// hangs, a second SIGINT or SIGTERM ends the process.
func untilSignal() (context.Context, func()) {
	// With SIGPIPE caught, a closed pipe is an error from Write and not the end of the sync.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	// A terminal that closes may send two hang-ups, so only these can come second.
	first, impatient := make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(first, syscall.SIGINT, syscall.SIGTERM)
	signal.Notify(impatient, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(first, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		select {
		case caught := <-first:
			cancel(interruption{signal: caught.(syscall.Signal)})
			exitIfAskedAgain(caught.(syscall.Signal), impatient)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// exitIfAskedAgain gives a command the time to be killed first, or it would outlive us.
func exitIfAskedAgain(first syscall.Signal, impatient <-chan os.Signal) {
	commandsEnded := time.After(shell.LongestStop)
	if first != syscall.SIGHUP {
		<-impatient // This is the first one.
	}
	<-impatient
	<-commandsEnded
	os.Exit(exitSignal + int(first))
}

// ballast is never touched, so it takes no memory. It gives the collector a
// floor: a sync's live heap is mostly so small that it would otherwise run every
// few thousand files.
var ballast []byte

// tuneRuntime makes the process-wide choices that a library may not. It leaves
// alone whatever the user or the container has chosen.
func tuneRuntime() {
	// The ballast would count against GOMEMLIMIT, and skew GOGC.
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 48<<20)
		runtime.KeepAlive(ballast)
		debug.SetGCPercent(16) // A large plan lives to the end, so doubling would be a waste.
	}

	// Go starts with fewer processors than the machine has under a CPU limit.
	processors := runtime.GOMAXPROCS(0)
	isLimited := os.Getenv("GOMAXPROCS") != "" || processors < runtime.NumCPU()
	if !isLimited {
		// With no idle processor, the scheduler moves workers between threads at
		// every slow system call.
		runtime.GOMAXPROCS(processors + 2)
	}
}
