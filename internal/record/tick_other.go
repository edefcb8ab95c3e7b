//go:build !linux

package record

import "time"

// ClockTick is how far the clock that stamps files may lag behind the true time.
// Windows has the coarsest, at 64 ticks a second.
const ClockTick = 16 * time.Millisecond
