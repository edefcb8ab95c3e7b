package cli

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// As a container's first process, the command inherits every process whose parent has
// died, and each stays a zombie until it is waited for. But a wait for any child would
// also take the exit statuses that os/exec is waiting for. Linux gives orphans to the
// main thread, so that one is kept from starting processes, and waits only for its own.

// isFirstProcess says that orphans come to this process.
var isFirstProcess = os.Getpid() == 1

func init() {
	if isFirstProcess {
		runtime.LockOSThread() // Only during init does that pin main to the main thread.
	}
}

// whileReapingOrphans returns what run does. It must be called on the main goroutine.
func whileReapingOrphans(run func() int) int {
	if !isFirstProcess {
		return run()
	}
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)
	exitCode := make(chan int)
	go func() { exitCode <- run() }()
	for {
		reapOrphans()
		select {
		case <-childEnded:
		case code := <-exitCode:
			return code
		}
	}
}

// reapOrphans collects the children of this thread that have ended.
func reapOrphans() {
	for {
		reaped, _ := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD, nil)
		if reaped <= 0 {
			return
		}
	}
}
