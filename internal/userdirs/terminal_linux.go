package userdirs

import "golang.org/x/sys/unix"

// HasTerminal reports whether a standard stream is a terminal, so that a person is probably at work.
func HasTerminal() bool {
	for _, fd := range []int{unix.Stdin, unix.Stdout, unix.Stderr} {
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
			return true
		}
	}
	return false
}
