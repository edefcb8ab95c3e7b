package shell

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
)

// process is what /proc says of one.
type process struct {
	id, parent, group int
	state             rune
}

// withDescendants adds the groups that the members' descendants have moved to,
// as timeout(1) and some task runners do with their children.
func withDescendants(groups []int) []int {
	all, ours := listProcesses(), syscall.Getpgrp()
	members := map[int]bool{}
	for found := true; found; {
		found = false
		for _, p := range all {
			inGroup := slices.Contains(groups, p.group)
			belongs := inGroup || (members[p.parent] && p.group != ours)
			if !belongs || members[p.id] {
				continue
			}
			members[p.id], found = true, true
			if !inGroup {
				groups = append(groups, p.group)
			}
		}
	}
	return groups
}

// onlyZombiesIn reports whether the groups have members, and all have exited. In
// a container without an init process nobody reaps them, so they stay for ever.
func onlyZombiesIn(groups []int) bool {
	members := slices.DeleteFunc(listProcesses(), func(p process) bool { return !slices.Contains(groups, p.group) })
	return len(members) > 0 && !slices.ContainsFunc(members, process.isRunning)
}

// isRunning also looks at the threads, since the first is a zombie while the
// others still hold the process's ports.
func (p process) isRunning() bool {
	if p.state != 'Z' {
		return true
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.id)) // An error means that it is gone.
	return len(threads) > 1
}

// listProcesses leaves out what it cannot read.
func listProcesses() (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "id (name) state parent group ...", and the name may hold anything.
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		afterName := line[bytes.LastIndexByte(line, ')')+1:]
		p := process{id: id}
		_, err = fmt.Sscanf(string(afterName), " %c %d %d", &p.state, &p.parent, &p.group)
		if err == nil && p.group > 1 { // A signal to -1 or 0 would reach far more than a group.
			all = append(all, p)
		}
	}
	return all
}
