//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// runTasks takes the folder of a task file for its source.
var runTasks = tool{label: "treesync", args: func(dir, _ string) []string {
	return []string{"run", "-f", filepath.Join(dir, "treesync.yaml")}
}}

// manyTasks times a task file with nothing to do, against one of a tenth of the tasks.
func manyTasks(ctx context.Context, b *bench) error {
	const many, few = 200, 20
	manyTrial, err := b.taskTrial(ctx, many)
	if err != nil {
		return err
	}
	fewTrial, err := b.taskTrial(ctx, few)
	if err != nil {
		return err
	}
	return b.schedule().race(describe(unchanged, fmt.Sprint(many, " tasks"), "ten times the tasks"), manyTrial,
		rival{tool{label: fmt.Sprintf("treesync, %d tasks", few)}, growthTarget, fewTrial})
}

// taskTrial writes so many small tasks, which the warm-up run carries out.
func (b *bench) taskTrial(ctx context.Context, tasks int) (trial, error) {
	dir, text := b.newPath(), "tasks:\n"
	for i := range tasks {
		text += fmt.Sprintf("  t%d: {from: src/%[1]d, into: out/%[1]d}\n", i)
		if _, err := generate(ctx, disk, filepath.Join(dir, "src", fmt.Sprint(i)), smallFiles(10), b.seed); err != nil {
			return nil, err
		}
	}
	run := func() (sample, error) {
		result, err := b.execute(ctx, runTasks, dir, "")
		if err != nil {
			return result, err
		}
		return result, checkMirror(ctx, disk, filepath.Join(dir, "src"), filepath.Join(dir, "out"))
	}
	return run, os.WriteFile(filepath.Join(dir, "treesync.yaml"), []byte(text), 0o644)
}
