//go:build !linux

package fsys

import "time"

// FileClock reads the clock that stamps files, which lags behind the true time. No
// write from now on gets an earlier stamp.
func FileClock() time.Time {
	const longestTick = 16 * time.Millisecond // It is that of Windows.
	return time.Now().Add(-longestTick)
}

const hasLeases = false

func askForLease(Reader) leaseAnswer { return leaseUnavailable }
