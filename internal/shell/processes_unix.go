//go:build unix

package shell

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
)

// process is a line of the system's table of processes.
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
