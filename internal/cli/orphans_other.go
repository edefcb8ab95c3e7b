//go:build !linux

package cli

// whileReapingOrphans returns what run does. Only on Linux is the command ever the first process.
func whileReapingOrphans(run func() int) int { return run() }
