// Package cli is the treesync command: flags, output and exit codes. All that
// it does to files, the library does.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/treesync/treesync/internal/shell"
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
func Main() int { return whileReapingOrphans(execute) }

// execute runs the command line, and returns the exit code.
func execute() int {
	tuneRuntime()
	ctx, stop := untilSignal()
	defer stop()
	out := newConsole(os.Stdout, os.Stderr)
	err := newRoot(out).ExecuteContext(ctx)
	if caught, ok := errors.AsType[interruption](context.Cause(ctx)); ok {
		return exitSignal + int(caught.signal)
	}
	code := exitCode(err)
	if code != exitOK && code != exitDrifted {
		out.reportError(err)
	}
	if err := out.flush(); err != nil {
		out.reportError(fmt.Errorf("writing the output: %w", err))
		return max(code, exitFailed)
	}
	return code
}

func exitCode(err error) int {
	_, failed := errors.AsType[*treesync.FailureError](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errDrifted):
		return exitDrifted
	case failed || isExecError(err):
		return exitFailed
	}
	return exitRefused
}

// interruption is the cause of a context that a signal has ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return i.signal.String() }

// untilSignal returns a context that SIGHUP, SIGINT or SIGTERM ends. If the clean-up
// hangs, a second SIGINT or SIGTERM ends the process.
func untilSignal() (context.Context, func()) {
	// With SIGPIPE caught, a closed pipe is an error from Write and not the end of the sync.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	// A terminal that closes may send two hang-ups, so only SIGINT and SIGTERM count as a second signal.
	first := make(chan os.Signal, 1)
	stops := make(chan os.Signal, 2)
	signal.Notify(first, syscall.SIGINT, syscall.SIGTERM)
	signal.Notify(stops, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(first, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		select {
		case caught := <-first:
			cancel(interruption{signal: caught.(syscall.Signal)})
			exitIfAskedAgain(caught.(syscall.Signal), stops)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// exitIfAskedAgain ends the process after a second signal. It first gives the --exec
// command the time to be killed, or that would outlive us.
func exitIfAskedAgain(first syscall.Signal, stops <-chan os.Signal) {
	commandsEnded := time.After(shell.LongestStop)
	if first != syscall.SIGHUP {
		<-stops // This is the first one.
	}
	<-stops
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
		ballast = make([]byte, 64<<20)
		runtime.KeepAlive(ballast)
		debug.SetGCPercent(12) // A large plan lives to the end, so doubling would be a waste.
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

// version is set by the linker in the builds that make does.
var version string

// Command returns the command tree, for generating the manual.
func Command() *cobra.Command { return newRoot(newConsole(nil, nil)) }

func newRoot(out *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "treesync",
		Short: "Make a directory hold exactly what its sources select",
		Long: `treesync makes a directory hold exactly what its sources select, and deletes
the rest except what you preserve. It plans first, and refuses a plan that is
unsafe or looks like a mistake. What a run deletes or overwrites goes to the
trash, and "treesync undo" takes the run back.

Exit codes: 0 done, 1 failed in part, 2 refused with nothing changed,
3 --check found drift, 129, 130 or 143 stopped by a signal.`,
		Example: `  treesync sync build public --dry-run   # see what would change
  treesync sync build public             # do it
  treesync undo public                   # take that back
  treesync run --watch                   # keep treesync.yaml's tasks in sync`,
		Args:                       cobra.ArbitraryArgs,
		RunE:                       helpOrRefuse,
		ValidArgsFunction:          cobra.NoFileCompletions,
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	root.SetOut(out)
	root.SetErr(io.Discard)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		out.json = out.json || asksForJSON(os.Args[1:]) // The parser may have stopped short of that flag.
		return explainFlagError(command, err)
	})
	root.SetVersionTemplate("treesync {{.Version}}\n")
	root.AddCommand(newSync(out), newRun(out), newUndo(out), newTrash(out))
	for _, command := range append(root.Commands(), root) {
		command.Version = currentVersion()
		command.Flags().Bool("version", false, "print the version")
	}
	// Left alone, cobra would answer a misspelt shell with its help, for that shell to run.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = helpOrRefuse
	completion.SuggestionsMinimumDistance = root.SuggestionsMinimumDistance
	return root
}

func asksForJSON(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json")
}

// helpOrRefuse runs a command that only holds others.
func helpOrRefuse(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return command.Help()
	}
	advice := seeHelp(command)
	near := command.SuggestionsFor(args[0])
	looksLikeTwoPaths := len(args) == 2 && !command.HasParent() && !slices.Contains(near, "run")
	switch {
	case args[0] == "version":
		advice = "use: treesync --version"
	case looksLikeTwoPaths:
		advice = "to mirror a directory, use: treesync sync FROM INTO"
	case len(near) > 0:
		advice = fmt.Sprintf("did you mean %q?", near[0])
	}
	return fmt.Errorf("unknown command %q; %s", args[0], advice)
}

// currentVersion falls back on what "go install" records.
func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return "devel"
}
