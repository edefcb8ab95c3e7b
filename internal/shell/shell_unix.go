//go:build unix

package shell

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command prepares a line for sh. It is asked to end when the context does.
func Command(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	// A group of its own lets us end all that the shell starts. But in a terminal's
	// foreground it must stay in ours, or it could not ask for a password; there
	// Ctrl-C reaches the whole group anyway.
	ownGroup := !inForeground()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: ownGroup}
	command.Cancel = func() error {
		if ownGroup {
			return syscall.Kill(-command.Process.Pid, syscall.SIGTERM)
		}
		return command.Process.Signal(syscall.SIGTERM)
	}
	return command
}

func inForeground() bool {
	group, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCGPGRP)
	return err == nil && int32(group) == int32(syscall.Getpgrp())
}
