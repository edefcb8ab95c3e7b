package group

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/report"
)

// Order returns the named tasks, each once and after those that it depends on. No
// names means all. It refuses an unknown name or a cycle anywhere among the tasks.
func Order[T any](tasks []T, describe func(T) (name string, dependsOn []string), names []string) ([]T, error) {
	byName := map[string]T{}
	var all []string
	for _, t := range tasks {
		name, _ := describe(t)
		if _, isTaken := byName[name]; isTaken {
			return nil, report.Refuse(report.ErrInvalidSpec, "", fmt.Sprintf("two tasks are named %q", name), "rename one")
		}
		byName[name] = t
		all = append(all, name)
	}
	var placed []T
	isPlaced := map[string]bool{}
	// waiting is the chain of tasks that led to the names.
	var place func(names, waiting []string) error
	place = func(names, waiting []string) error {
		for _, name := range names {
			task, isKnown := byName[name]
			switch {
			case isPlaced[name]:
				continue
			case !isKnown:
				return report.Refuse(report.ErrInvalidSpec, "", fmt.Sprintf("no task is named %q", name), "check the spelling")
			case slices.Contains(waiting, name):
				cycle := strings.Join(append(waiting[slices.Index(waiting, name):], name), `" -> "`)
				return report.Refuse(report.ErrInvalidSpec, "", `dependsOn forms a cycle: "`+cycle+`"`, "remove one of these dependencies")
			}
			_, dependsOn := describe(task)
			if err := place(dependsOn, append(waiting, name)); err != nil {
				return err
			}
			isPlaced[name] = true
			placed = append(placed, task)
		}
		return nil
	}
	if err := place(names, nil); err != nil {
		return nil, err
	}
	named := len(placed)
	if err := place(all, nil); err != nil {
		return nil, err
	}
	return placed[:cmp.Or(named, len(placed))], nil
}
