package main

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// These commands drive a treesync that is still running.

// scriptPatience is only ever used up by a test that fails.
const scriptPatience = 30 * time.Second

// scriptState is what one command of a script leaves for a later one.
type scriptState struct {
	test       testing.TB
	remembered string
	lock       io.Closer
	process    *exec.Cmd
	isKilled   bool
}

func stateOf(ts *testscript.TestScript) *scriptState {
	return ts.Value(scriptState{}).(*scriptState)
}

// start PROGRAM ARG... runs a program in the background, with its output in the files stdout.log and stderr.log.
func scriptStart(ts *testscript.TestScript, args []string) {
	logTo := func(name string) *os.File {
		file, err := os.Create(ts.MkAbs(name))
		ts.Check(err)
		ts.Defer(func() { _ = file.Close() })
		return file
	}
	process := scriptProcess(ts, args)
	process.Stdout, process.Stderr = logTo("stdout.log"), logTo("stderr.log")
	ts.Check(process.Start())
	stateOf(ts).process, stateOf(ts).isKilled = process, false
	ts.Defer(func() { _, _ = process.Process.Kill(), process.Wait() })
}

// signal HUP|INT|TERM signals what start started. Windows has no signals, so there it is killed.
func scriptSignal(ts *testscript.TestScript, args []string) {
	if runtime.GOOS == "windows" {
		ts.Check(stateOf(ts).process.Process.Kill())
		stateOf(ts).isKilled = true
		return
	}
	signals := map[string]os.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "TERM": syscall.SIGTERM}
	ts.Check(stateOf(ts).process.Process.Signal(signals[args[0]]))
}

// ends CODE waits for what start started, which must exit with exactly that code unless it was killed.
func scriptEnds(ts *testscript.TestScript, args []string) {
	process := stateOf(ts).process
	defer time.AfterFunc(scriptPatience, func() { _ = process.Process.Kill() }).Stop()
	err := process.Wait()
	if !stateOf(ts).isKilled {
		requireExit(ts, args[0], err)
	}
}

// await FILE REGEXP waits until the file matches.
func scriptAwait(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	awaitCondition(ts, func() bool {
		text, err := os.ReadFile(ts.MkAbs(args[0]))
		return err == nil && pattern.Match(text)
	})
}

// await-gone PATH waits until there is no such entry.
func scriptAwaitGone(ts *testscript.TestScript, args []string) {
	awaitCondition(ts, func() bool {
		_, err := os.Lstat(ts.MkAbs(args[0]))
		return os.IsNotExist(err)
	})
}

// await-dated DATE PATH waits until a file has that modification time.
func scriptAwaitDated(ts *testscript.TestScript, args []string) {
	awaitCondition(ts, func() bool {
		info, err := os.Lstat(ts.MkAbs(args[1]))
		return err == nil && info.ModTime().UTC().Format(time.DateOnly) == args[0]
	})
}

func awaitCondition(ts *testscript.TestScript, holds func() bool) {
	for deadline := time.Now().Add(scriptPatience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("it never happened\nstdout:\n%s\nstderr:\n%s", ts.ReadFile("stdout.log"), ts.ReadFile("stderr.log"))
		}
	}
}

// closed-pipe CODE PROGRAM ARG... is exits, with both outputs on a pipe that nobody reads.
func scriptClosedPipe(ts *testscript.TestScript, args []string) {
	reader, writer, err := os.Pipe()
	ts.Check(err)
	ts.Check(reader.Close())
	defer func() { _ = writer.Close() }()
	process := scriptProcess(ts, args[1:])
	process.Stdout, process.Stderr = writer, writer
	requireExit(ts, args[0], process.Run())
}

func scriptProcess(ts *testscript.TestScript, args []string) *exec.Cmd {
	process := exec.Command(args[0], args[1:]...)
	process.Dir = ts.MkAbs(".")
	for _, name := range []string{"PATH", "HOME", "USERPROFILE", "SYSTEMROOT", "TMP", "GORACE", "GOCOVERDIR", "TREESYNC_CACHE", "TREESYNC_TRASH"} {
		process.Env = append(process.Env, name+"="+ts.Getenv(name))
	}
	return process
}
