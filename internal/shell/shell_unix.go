//go:build unix

package shell

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// killPatience bounds the wait for killed processes, which may be stuck in the kernel.
const killPatience = time.Second

func shellCommand(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }

func checkForShell(Job) error { return nil }

// family is a shell and the processes that it has started.
type family struct {
	shell int
	// targets has what kill(2) takes to reach the members that ran at the last look.
	targets []int
	// mark, for a server, names a variable that all its processes inherit.
	mark string
}

func start(command *exec.Cmd, isServer bool) (*family, error) {
	// A group of its own lets us signal all that the shell starts. A server gets a
	// session, so that the terminal never suspends it as a background job. In a
	// terminal's foreground any other command stays in our group, or it could not
	// ask for a password; there Ctrl-C reaches the whole group anyway.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: isServer, Setpgid: !isServer && !inForeground()}
	f := &family{}
	if isServer {
		f.mark = "TREESYNC_SERVER_" + rand.Text()
		command.Env = append(command.Env, f.mark+"=1")
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	f.shell = command.Process.Pid
	f.targets = []int{f.shell, -f.shell}
	return f, nil
}

func (f *family) stop(grace time.Duration) {
	f.signal(syscall.SIGTERM)
	if !awaitEnd(f, grace) {
		f.signal(syscall.SIGKILL)
		awaitEnd(f, killPatience)
	}
}

func (f *family) signal(signal syscall.Signal) {
	if f.exists() {
		for _, target := range f.targets {
			_ = syscall.Kill(target, signal) // An error means that it has ended already.
		}
	}
}

// exists reports whether any of the processes still runs, and brings the targets up to date.
func (f *family) exists() bool {
	if all := listProcesses(); len(all) > 0 {
		f.targets = f.targetsAmong(slices.DeleteFunc(all, func(p process) bool { return p.hasExited }))
	} else {
		f.targets = slices.DeleteFunc(f.targets, func(target int) bool { return syscall.Kill(target, 0) != nil })
	}
	return len(f.targets) > 0
}

// targetsAmong also finds the groups that children have moved to, as those of
// timeout(1) and of some task runners do.
func (f *family) targetsAmong(all []process) (targets []int) {
	ours, _ := unix.Getpgid(0)
	members := map[int]bool{}
	for found := true; found; {
		found = false
		for _, p := range all {
			target := -p.group
			if p.group == ours || p.group <= 1 { // A signal to -1 or 0 would reach far more than a group.
				target = p.id
			}
			isKnown := slices.Contains(f.targets, target) || members[p.parent]
			if !members[p.id] && (isKnown || f.isOfServer(p)) {
				members[p.id], found = true, true
				targets = append(targets, target)
			}
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// isOfServer knows a server's process even after its parent has crashed.
func (f *family) isOfServer(p process) bool {
	if f.mark == "" {
		return false
	}
	session, _ := unix.Getsid(p.id)
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.id)) // Only Linux tells.
	return session == f.shell || bytes.Contains(environment, []byte(f.mark+"="))
}

func (f *family) release() {}

func inForeground() bool {
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	ours, _ := unix.Getpgid(0)
	return err == nil && int32(foreground) == int32(ours)
}

type process struct {
	id, parent, group int
	// hasExited marks a zombie. In a container without an init process, one stays for ever.
	hasExited bool
}

// listProcesses leaves out what it cannot read.
func listProcesses() []process {
	if runtime.GOOS == "linux" {
		return listFromProc()
	}
	return listFromPS()
}

func listFromProc() (all []process) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil // It is not mounted, or has the numbers of another namespace.
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "id (name) state parent group ...", and the name may hold anything.
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		afterName := line[bytes.LastIndexByte(line, ')')+1:]
		p, state := process{id: id}, ""
		if _, err := fmt.Sscan(string(afterName), &state, &p.parent, &p.group); err != nil {
			continue
		}
		if state == "Z" {
			// The first thread is a zombie while the others still hold the process's ports.
			threads, _ := os.ReadDir("/proc/" + entry.Name() + "/task")
			p.hasExited = len(threads) <= 1
		}
		all = append(all, p)
	}
	return all
}

func listFromPS() (all []process) {
	table, _ := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=").Output()
	for line := range strings.Lines(string(table)) {
		p, state := process{}, ""
		if _, err := fmt.Sscan(line, &p.id, &p.parent, &p.group, &state); err == nil {
			p.hasExited = strings.HasPrefix(state, "Z")
			all = append(all, p)
		}
	}
	return all
}
