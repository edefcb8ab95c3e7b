//go:build !unix && !windows

package work

import "time"

const sampleInterval = time.Second

// processTime follows the wall clock: with its one thread, the process counts as always busy.
func processTime() time.Duration { return time.Duration(time.Now().UnixNano()) }
