//go:build unix

package shell

import (
	"context"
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

// killRest ends what a shell that had to be killed has left in its group.
func killRest(command *exec.Cmd) {
	if command.ProcessState == nil || !command.SysProcAttr.Setpgid {
		return
	}
	if status, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGKILL {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // The group may be empty.
	}
}

func inForeground() bool {
	group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && int32(group) == int32(syscall.Getpgrp())
}
