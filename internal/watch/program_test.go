package watch_test

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys/disk"
)

// The tests' commands are this program itself, which every system's shell can run.

const commandVariable = "WATCH_TEST_COMMAND"

// served is what the server logs when it starts on a destination with these names.
func served(names string) string { return "serving " + names + "\n" }

// stopped is what it logs when it is asked to end. Windows cannot ask.
var stopped = map[bool]string{false: "stopped\n"}[onWindows]

// setCommand takes the words that actAsCommand does.
func (r *rig) setCommand(words string) {
	program, err := os.Executable()
	require.NoError(r.t, err)
	r.spec.Exec.Line = `"` + program + `" ` + words
	r.spec.ExecEnv = []string{commandVariable + "=1", "GORACE=atexit_sleep_ms=0"}
}

// requireNoServer checks that the server's lock is free.
func (r *rig) requireNoServer() {
	r.t.Helper()
	lock, err := disk.New().TryLock(r.Root)
	require.NoError(r.t, err)
	require.NoError(r.t, lock.Close())
}

func actAsCommand(verb string, args []string) (exitCode int) {
	switch verb {
	case "list":
		appendToLog(listing() + "\n")
	case "list-and-wait":
		appendToLog(listing() + "\n")
		for !exists("go") {
			time.Sleep(tick)
		}
		appendToLog("end\n")
	case "print-and-fail":
		fmt.Println(listing())
		fmt.Fprintln(os.Stderr, "oops")
		return 7
	case "copy-unless":
		if content, err := os.ReadFile(args[1]); err == nil && !exists(args[0]) {
			must(os.WriteFile(args[2], content, 0o644))
		}
	case "serve":
		return serve()
	default:
		panic(verb)
	}
	return 0
}

// serve holds a lock, as a real server holds a port. It fails if dst/crash exists.
func serve() (exitCode int) {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM)
	here, err := os.Getwd()
	must(err)
	lock, err := disk.New().TryLock(here)
	if err != nil {
		appendToLog("the port is taken\n")
		return 1
	}
	defer runtime.KeepAlive(lock)
	crashes := exists("dst/crash")
	appendToLog(served(listing()))
	if crashes {
		return 3
	}
	<-asked
	appendToLog(stopped)
	return 0
}

// listing returns the names in the destination.
func listing() string {
	entries, err := os.ReadDir("dst")
	must(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func appendToLog(text string) {
	log, err := os.OpenFile("log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	must(err)
	_, err = log.WriteString(text)
	must(errors.Join(err, log.Close()))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
