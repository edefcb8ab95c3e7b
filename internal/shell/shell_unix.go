//go:build unix

package shell

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stopInterval is how often processes that were asked to end are looked at.
	stopInterval = 10 * time.Millisecond
	// killPatience bounds the wait for killed processes, which may be stuck in the kernel.
	killPatience = time.Second
)

func shellCommand(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }

// family is a shell and the processes that it has started.
type family struct {
	shell *os.Process
	// groups lists their process groups. It is empty if the shell is in ours.
	groups []int
}

func start(command *exec.Cmd, isServer bool) (*family, error) {
	// A group of its own lets us signal all that the shell starts. A server gets a
	// session, so that the terminal never suspends it as a background job. In a
	// terminal's foreground any other command stays in our group, or it could not
	// ask for a password; there Ctrl-C reaches the whole group anyway.
	ownGroup := isServer || !inForeground()
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: isServer, Setpgid: ownGroup && !isServer}
	if err := command.Start(); err != nil {
		return nil, err
	}
	f := &family{shell: command.Process}
	if ownGroup {
		f.groups = []int{command.Process.Pid}
	}
	return f, nil
}

// stop asks the processes to end, and kills those that are left after the grace.
func (f *family) stop(grace time.Duration) {
	if !f.exists() {
		return
	}
	f.signal(syscall.SIGTERM)
	if !f.awaitEnd(grace) {
		f.signal(syscall.SIGKILL)
		f.awaitEnd(killPatience)
	}
}

// signal ignores errors, which mean that a process has ended already.
func (f *family) signal(signal syscall.Signal) {
	if len(f.groups) == 0 {
		_ = f.shell.Signal(signal)
		return
	}
	f.groups = withDescendants(f.groups)
	for _, group := range f.groups {
		_ = syscall.Kill(-group, signal)
	}
}

func (f *family) awaitEnd(patience time.Duration) (ended bool) {
	deadline := time.Now().Add(patience)
	for f.exists() && !onlyZombiesIn(f.groups) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(stopInterval)
	}
	return true
}

// exists reports whether any of the processes is left.
func (f *family) exists() bool {
	if len(f.groups) == 0 {
		return f.shell.Signal(syscall.Signal(0)) == nil
	}
	return slices.ContainsFunc(f.groups, func(group int) bool { return syscall.Kill(-group, 0) == nil })
}

func (f *family) release() {}

func inForeground() bool {
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	if err != nil {
		return false
	}
	ours, err := unix.Getpgid(0)
	return err == nil && int32(foreground) == int32(ours)
}
