package work

import (
	"time"

	"golang.org/x/sys/windows"
)

// sampleInterval spans a few ticks of the clock by which processTime advances.
const sampleInterval = 50 * time.Millisecond

// processTime returns the CPU time that the process has used.
func processTime() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // A process may always ask about itself.
	return spanOf(kernel) + spanOf(user)
}

func spanOf(t windows.Filetime) time.Duration {
	return time.Duration(int64(t.HighDateTime)<<32|int64(t.LowDateTime)) * 100
}
