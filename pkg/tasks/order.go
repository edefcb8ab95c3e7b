package tasks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/treesync"
)

// inOrder returns the named tasks, each once and after those that it depends on.
func (f *File) inOrder(names []string) ([]taskfile.Task, error) {
	named, err := taskfile.Select(f.tasks, names)
	if err != nil {
		return nil, &treesync.RefusalError{Reason: treesync.ErrInvalidSpec, Cause: err.Error()}
	}
	o := &ordering{byName: map[string]taskfile.Task{}, isPlaced: map[string]bool{}}
	for _, task := range f.tasks {
		o.byName[task.Name] = task
	}
	for _, task := range named {
		cycle := o.place(task.Name, nil)
		if cycle != nil {
			return nil, f.refuseCycle(cycle)
		}
	}
	return o.placed, nil
}

type ordering struct {
	byName   map[string]taskfile.Task
	isPlaced map[string]bool
	placed   []taskfile.Task
}

// place adds a task after its dependencies, or returns a cycle among them.
// waiting is the chain of tasks that led to this one.
func (o *ordering) place(name string, waiting []string) (cycle []string) {
	if o.isPlaced[name] {
		return nil
	}
	start := slices.Index(waiting, name)
	waiting = append(waiting, name)
	if start >= 0 {
		return waiting[start:]
	}
	for _, dependency := range o.byName[name].DependsOn {
		cycle = o.place(dependency, waiting)
		if cycle != nil {
			return cycle
		}
	}
	o.isPlaced[name] = true
	o.placed = append(o.placed, o.byName[name])
	return nil
}

func (f *File) refuseCycle(cycle []string) error {
	quoted := make([]string, len(cycle))
	for i, name := range cycle {
		quoted[i] = strconv.Quote(name)
	}
	return &treesync.RefusalError{
		Reason: treesync.ErrInvalidSpec,
		Path:   f.path,
		Cause:  fmt.Sprintf("%s: dependsOn forms a cycle: %s", f.path, strings.Join(quoted, " -> ")),
		Advice: "remove one of these dependencies",
	}
}
