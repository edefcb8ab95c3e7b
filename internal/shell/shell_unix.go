//go:build unix

package shell

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// killPatience bounds the wait for killed processes, which may be stuck in the kernel.
const killPatience = time.Second

func shellCommand(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }

func checkForShell(Job) error { return nil }

// processTree is a shell and the processes that it has started.
type processTree struct {
	shell int
	// targets has what kill(2) takes to reach the members that ran at the last look.
	targets []int
	// variable and watchdog are set for a server. All its processes inherit that variable.
	variable string
	watchdog *watchdog
}

// startCommand gives the shell a group of its own, which lets us signal all that it
// starts. In a terminal's foreground it stays in our group, or it could not ask for a
// password; there Ctrl-C reaches the whole group anyway.
func startCommand(command *exec.Cmd) (*processTree, error) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: !inForeground()}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return treeOf(command), nil
}

// startServer gives the shell a session, so that the terminal never suspends it as a
// background job. The signal is the one that it gets if this process is killed.
func startServer(command *exec.Cmd, signal Signal) (*processTree, error) {
	variable := "TREESYNC_SERVER_" + rand.Text()
	command.Env = append(command.Env, variable+"=1")
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	watchdog, err := startWatchdog(signal, variable)
	if err != nil {
		return nil, err
	}
	watchdog.guard(command)
	if err := command.Start(); err != nil {
		watchdog.dismiss()
		return nil, err
	}
	t := treeOf(command)
	t.variable, t.watchdog = variable, watchdog
	return t, nil
}

func treeOf(started *exec.Cmd) *processTree {
	shell := started.Process.Pid
	return &processTree{shell: shell, targets: []int{shell, -shell}}
}

// stop asks the processes to end, and kills those that are left after the grace.
func (t *processTree) stop(signal Signal, grace time.Duration) {
	t.signal(unix.SignalNum("SIG" + signal.String()))
	if !awaitEnd(t, grace) {
		t.signal(syscall.SIGKILL)
		awaitEnd(t, killPatience)
	}
}

// signal accepts a race: a process may end, and another get its number, just after the look.
func (t *processTree) signal(signal syscall.Signal) {
	if t.exists() {
		for _, target := range t.targets {
			_ = syscall.Kill(target, signal) // An error means that it has ended already.
		}
	}
}

// exists reports whether any of the processes still runs, and brings the targets up to date.
func (t *processTree) exists() bool {
	if all := listProcesses(); len(all) > 0 {
		t.targets = t.targetsAmong(slices.DeleteFunc(all, func(p process) bool { return p.hasExited }))
	} else {
		t.targets = slices.DeleteFunc(t.targets, func(target int) bool { return syscall.Kill(target, 0) != nil })
	}
	return len(t.targets) > 0
}

// targetsAmong also finds the groups that children have moved to, as those of
// timeout(1) and of some task runners do.
func (t *processTree) targetsAmong(all []process) (targets []int) {
	ours, _ := unix.Getpgid(0)
	members := map[int]bool{}
	for found := true; found; {
		found = false
		for _, p := range all {
			target := -p.group
			if p.group == ours || p.group <= 1 { // A signal to -1 or 0 would reach far more than a group.
				target = p.id
			}
			isKnown := slices.Contains(t.targets, target) || members[p.parent]
			if !members[p.id] && (isKnown || t.isOfServer(p)) {
				members[p.id], found = true, true
				targets = append(targets, target)
			}
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// isOfServer knows a server's process even after its parent has crashed.
func (t *processTree) isOfServer(p process) bool {
	if t.variable == "" {
		return false
	}
	session, _ := unix.Getsid(p.id)
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.id)) // Only Linux tells.
	return session == t.shell || bytes.Contains(environment, []byte(t.variable+"="))
}

// release is called once, when the processes are no longer our concern.
func (t *processTree) release() {
	if t.watchdog != nil {
		t.watchdog.dismiss()
	}
}

// inForeground reports whether our input is a terminal, and we are its foreground job.
func inForeground() bool {
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	ours, _ := unix.Getpgid(0)
	return err == nil && int32(foreground) == int32(ours)
}
