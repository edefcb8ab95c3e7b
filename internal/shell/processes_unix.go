//go:build unix && !linux

package shell

// Without Linux's /proc, only the shell's own group is known.

func withDescendants(groups []int) []int { return groups }

func onlyZombiesIn([]int) bool { return false }
