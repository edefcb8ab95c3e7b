package cli

import (
	"runtime"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It gives the collector a
// floor: a sync's live heap is mostly so small that it would otherwise run every
// few thousand files.
var ballast []byte

// tuneRuntime makes the process-wide choices that a library may not.
func tuneRuntime() {
	ballast = make([]byte, 24<<20)
	runtime.KeepAlive(ballast)
	debug.SetGCPercent(50) // A large plan lives to the end, so doubling would be a waste.
	// With no idle processor, the scheduler moves workers between threads at
	// every slow system call.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
}
