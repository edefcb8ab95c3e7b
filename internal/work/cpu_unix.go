//go:build unix

package work

import (
	"syscall"
	"time"
)

// sampleInterval spans a few ticks of the clock by which processTime advances.
const sampleInterval = 10 * time.Millisecond

// processTime returns the CPU time that the process has used.
func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
