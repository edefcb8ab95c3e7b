package group

import (
	"fmt"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/report"
)

// Order returns the named tasks, each once and after those that it depends on. No
// names means all. It refuses an unknown name or a cycle anywhere among the tasks.
func Order[T any](tasks []T, describe func(T) (name string, dependsOn []string), names []string) ([]T, error) {
	sorter := &sorter{dependsOn: map[string][]string{}, isPlaced: map[string]bool{}}
	byName := map[string]T{}
	var all []string
	for _, t := range tasks {
		name, dependsOn := describe(t)
		if _, isTaken := byName[name]; isTaken {
			return nil, report.Refuse(report.ErrInvalidSpec, "", fmt.Sprintf("two tasks are named %q", name), "rename one")
		}
		byName[name] = t
		sorter.dependsOn[name] = dependsOn
		all = append(all, name)
	}
	if len(names) == 0 {
		names = all
	}
	if err := sorter.place(names, nil); err != nil {
		return nil, err
	}
	var chosen []T
	for _, name := range sorter.placed {
		chosen = append(chosen, byName[name])
	}
	if err := sorter.place(all, nil); err != nil { // The others are placed only to check them.
		return nil, err
	}
	return chosen, nil
}

// sorter puts names after those that they depend on.
type sorter struct {
	dependsOn map[string][]string
	placed    []string
	isPlaced  map[string]bool
}

// place appends the names that are not placed yet. Waiting is the chain of tasks that led to them.
func (s *sorter) place(names, waiting []string) error {
	for _, name := range names {
		dependsOn, isKnown := s.dependsOn[name]
		switch {
		case s.isPlaced[name]:
			continue
		case !isKnown:
			return report.Refuse(report.ErrInvalidSpec, "", fmt.Sprintf("no task is named %q", name), "check the spelling")
		case slices.Contains(waiting, name):
			cycle := slices.Concat(waiting[slices.Index(waiting, name):], []string{name})
			cause := `dependsOn forms a cycle: "` + strings.Join(cycle, `" -> "`) + `"`
			return report.Refuse(report.ErrInvalidSpec, "", cause, "remove one of these dependencies")
		}
		if err := s.place(dependsOn, append(waiting, name)); err != nil {
			return err
		}
		s.isPlaced[name] = true
		s.placed = append(s.placed, name)
	}
	return nil
}
