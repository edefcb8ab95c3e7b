//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/treesync/treesync/pkg/treesync"
)

// This file has the scenarios in which much of a mirror is updated or renamed.

var rcloneTracking = copier("rclone", "sync", "--track-renames", "--links", "--create-empty-src-dirs")

// afterChange gives each tool a source and a mirror of its own, and times its run after each change to that source.
func (b *bench) afterChange(ctx context.Context, t tool, makeSource func() (tree, error), change func(tree) error) trial {
	var src tree
	var dst string
	return func() (_ sample, err error) {
		if dst == "" {
			if src, err = makeSource(); err != nil {
				return sample{}, err
			}
			dst = b.newPath()
			if _, err := b.timed(ctx, t, src.root, dst); err != nil {
				return sample{}, err
			}
		}
		if err := change(src); err != nil {
			return sample{}, err
		}
		result, err := b.timed(ctx, t, src.root, dst)
		if err != nil {
			return sample{}, err
		}
		return result.sample, checkMirror(ctx, disk, src.root, dst)
	}
}

// updating times a run that replaces every file, and so saves each in the trash.
func updating(files int, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		makeSource := func() (tree, error) { return generate(ctx, disk, b.newPath(), smallFiles(b.scaled(files)), b.seed) }
		editAll := func(src tree) (err error) {
			for i := 0; i < len(src.files) && err == nil; i++ {
				_, err = src.edit(src.files[i])
			}
			return err
		}
		trialOf := func(t tool) trial { return b.afterChange(ctx, t, makeSource, editAll) }
		s := b.schedule()
		s.check = func() error { return b.checkLatestSaved(b.scaled(files)) }
		return b.race(s, "updating "+count(b.scaled(files))+" (each saved in the trash)", trialOf(ours()), withTrials(rivals, trialOf)...)
	}
}

func (b *bench) checkLatestSaved(files int) error {
	if runs := treesync.ListTrash(b.trash()); len(runs) == 0 || runs[0].Files != files {
		return fmt.Errorf("the latest run has not saved %d files", files)
	}
	return nil
}

// renameBackAndForth returns a change that renames an entry of a source, or gives it its name back.
func renameBackAndForth(name string) func(tree) error {
	return func(src tree) error {
		from, to := filepath.Join(src.root, name), filepath.Join(src.root, name+"-renamed")
		if _, err := os.Lstat(from); err != nil {
			from, to = to, from
		}
		return os.Rename(from, to)
	}
}

func renamingGoSources(rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		original, err := goTree(ctx, b)
		if err != nil {
			return err
		}
		folder := "src"
		if b.scale < 1 {
			folder = "http"
		}
		makeSource := func() (tree, error) {
			root := b.newPath()
			return tree{root: root}, os.CopyFS(root, os.DirFS(original.root))
		}
		trialOf := func(t tool) trial { return b.afterChange(ctx, t, makeSource, renameBackAndForth(folder)) }
		return b.race(b.schedule(), original.label+", `"+folder+"` renamed", trialOf(ours()), withTrials(rivals, trialOf)...)
	}
}

func renamingLargeFile(rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		size := b.scaled(1 << 30)
		makeSource := func() (tree, error) {
			return generate(ctx, disk, b.newPath(), shape{files: 1, perDir: 1, size: size}, b.seed)
		}
		rename := func(src tree) error { return renameBackAndForth(src.files[0])(src) }
		trialOf := func(t tool) trial { return b.afterChange(ctx, t, makeSource, rename) }
		return b.race(b.schedule(), fmt.Sprintf("one renamed file of %d MiB", size>>20), trialOf(ours()), withTrials(rivals, trialOf)...)
	}
}

// tasksBesideAFullTrash compares a task file's processor time with and without many folders in the trash.
func tasksBesideAFullTrash(ctx context.Context, b *bench) error {
	tasks, folders := b.scaled(100), b.scaled(2000)
	run, err := b.taskTrial(ctx, plainTasks, eachChanged, tasks)
	if err != nil {
		return err
	}
	full, empty := b.newPath(), b.newPath()
	if err := fillTrash(ctx, full, b.newPath(), folders); err != nil {
		return err
	}
	withTrash := func(dir string) trial {
		return func() (sample, error) {
			if err := errors.Join(os.MkdirAll(dir, 0o700), os.RemoveAll(b.trash())); err != nil {
				return sample{}, err
			}
			if err := os.Symlink(dir, b.trash()); err != nil {
				return sample{}, err
			}
			return run()
		}
	}
	work := fmt.Sprintf("%s, %d tasks (%s folders in the trash, CPU time)", eachChanged, tasks, number(folders))
	s := schedule{warmUps: 2, runs: 2*b.runs + 1}
	return b.race(s, work, withTrash(full), rival{tool{label: "treesync, a new trash"}, 1.05, withTrash(empty)})
}

// fillTrash makes runs that each save a foreign file, ten into each destination.
func fillTrash(ctx context.Context, trash, dir string, runs int) error {
	src, err := generate(ctx, disk, filepath.Join(dir, "src"), smallFiles(1), 1)
	for i := 0; i < runs && err == nil; i++ {
		dst := filepath.Join(dir, fmt.Sprint(i/10))
		err = errors.Join(os.MkdirAll(dst, 0o755), os.WriteFile(filepath.Join(dst, "foreign"), []byte(time.Now().String()), 0o644))
		if err == nil {
			_, err = treesync.Sync(ctx, treesync.Spec{From: []treesync.Source{{Path: src.root}}, Into: dst, TrashDir: trash})
		}
	}
	return err
}
