//go:build unix

package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

// keyboardPath names the process's terminal.
const keyboardPath = "/dev/tty"

// isForegroundTerminal reports whether a file is a terminal whose Ctrl-C reaches this process.
func isForegroundTerminal(file *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return false
	}
	ours, err := unix.Getpgid(0)
	return err == nil && foreground == ours
}
