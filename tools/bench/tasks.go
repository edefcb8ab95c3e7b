//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// runTasks takes the folder of a task file for its source.
func runTasks(flags ...string) tool {
	return tool{label: "treesync", args: func(dir, _ string) []string {
		return append([]string{"run", "-f", filepath.Join(dir, "treesync.yaml")}, flags...)
	}}
}

func writeTasks(dir, tasks string) error {
	return os.WriteFile(filepath.Join(dir, "treesync.yaml"), []byte("tasks:\n"+tasks), 0o644)
}

// taskKind is how the tasks of a file depend on each other.
type taskKind string

const (
	plainTasks taskKind = "apart"
	// Each of the chained tasks copies the output of the one before.
	chainedTasks  taskKind = "chained"
	tasksWithExec taskKind = "each with `exec`"
)

// manyTasks compares the processor time of a task file with that of a tenth of its tasks.
func manyTasks(kind taskKind, found state, target float64) runner {
	return func(ctx context.Context, b *bench) error {
		few := b.scaled(30)
		manyTrial, err := b.taskTrial(ctx, kind, found, 10*few)
		if err != nil {
			return err
		}
		fewTrial, err := b.taskTrial(ctx, kind, found, few)
		if err != nil {
			return err
		}
		return b.race(b.schedule(), describe(found, fmt.Sprint(10*few, " tasks"), string(kind)+", CPU time"), manyTrial,
			rival{tool{label: fmt.Sprintf("treesync, %d tasks", few)}, target, fewTrial})
	}
}

// taskTrial writes so many small tasks. The warm-up run makes their first copies.
func (b *bench) taskTrial(ctx context.Context, kind taskKind, found state, n int) (trial, error) {
	dir := b.newPath()
	var sources []tree
	var tasks strings.Builder
	for i := range n {
		if kind == chainedTasks && i > 0 {
			fmt.Fprintf(&tasks, "  t%d: {from: out/%d, into: out/%[1]d, dependsOn: t%[2]d}\n", i, i-1)
			continue
		}
		src, err := generate(ctx, disk, filepath.Join(dir, "src", fmt.Sprint(i)), smallFiles(10), b.seed)
		if err != nil {
			return nil, err
		}
		sources = append(sources, src)
		command := ""
		if kind == tasksWithExec {
			command = ", exec: 'true'"
		}
		fmt.Fprintf(&tasks, "  t%d: {from: src/%[1]d, into: out/%[1]d%s}\n", i, command)
	}
	run := func() (sample, error) {
		for i := 0; i < len(sources) && found == eachChanged; i++ {
			if _, err := sources[i].edit(sources[i].files[0]); err != nil {
				return sample{}, err
			}
		}
		result, err := b.timed(ctx, runTasks(), dir, "")
		for i := 0; i < n && err == nil; i++ {
			err = checkMirror(ctx, disk, sources[i%len(sources)].root, filepath.Join(dir, "out", fmt.Sprint(i)))
		}
		return sample{elapsed: result.cpu, peak: result.peak}, err
	}
	return run, writeTasks(dir, tasks.String())
}
