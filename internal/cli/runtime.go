package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It gives the collector a
// floor: a sync's live heap is mostly so small that it would otherwise run every
// few thousand files.
var ballast []byte

// tuneRuntime makes the process-wide choices that a library may not. It leaves
// alone whatever the user or the container has chosen.
func tuneRuntime() {
	// The ballast would count against GOMEMLIMIT, and skew GOGC.
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 24<<20)
		runtime.KeepAlive(ballast)
		debug.SetGCPercent(50) // A large plan lives to the end, so doubling would be a waste.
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
