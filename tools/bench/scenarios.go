//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

type scenario struct {
	name   string
	medium medium
	run    runner
}

func (s scenario) String() string { return s.name }

// A runner makes its trees, measures, and prints its rows.
type runner func(context.Context, *bench) error

// scenarios are in the order of the table. Those that fill or drop the kernel's caches come last.
var scenarios = slices.Concat([]scenario{
	{"unchanged", onDisk, versus("", small(100_000), unchanged, ours(), within(0.30, rsync))},
	{"unchanged-earlier", onDisk, versusEarlier},
	{"one-changed", onDisk, versus("", small(100_000), oneChanged, ours(), within(0.30, rsync))},
	{"flat", onDisk, versus("one directory", shaped(100_000, 100_000, ""), unchanged, ours(), within(0.45, rsync))},
	{"go-unchanged", onDisk, versus("", goTree, unchanged, ours(), within(0.5, rsync))},
	{"go-no-times", onDisk, versus("`--no-times`", goTree, unchanged, ours("--no-times"), within(0.4, rsync))},
	{"content", onDisk, versus("`--compare content`", goTree, unchanged, ours("--compare", "content"), within(0.45, rsyncChecksum))},
	{"zip-unchanged", onDisk, unpacking(zipFormat, unchanged, within(0.1, unzip))},
	{"patterns-unchanged", onDisk, versus("50 patterns", small(100_000), unchanged, ours(patternFlags()...), within(1.15, ours()))},
	{"growth-unchanged", onDisk, growth(unchanged)},

	{"go-copy", inMemory, versus("", goTree, firstCopy, ours(), within(0.30, rsync), within(1.0, xcp), rival{tool: rclone})},
	{"tgz-copy", inMemory, unpacking(tgzFormat, firstCopy, within(1.1, untar))},
	{"small-copy", inMemory, versus("", small(50_000), firstCopy, ours(), within(0.33, rsync), within(1.0, xcp))},
	{"patterns-copy", inMemory, versus("50 patterns", small(50_000), firstCopy, ours(patternFlags()...), within(1.15, ours()))},
	{"growth-copy", inMemory, growth(firstCopy)},
	{"large", inMemory, versus("", large, firstCopy, ours(), within(1.1, xcp))},
	{"slow-to", inMemory, overSlowMount(toMount, within(0.2, xcp))},
	{"slow-from", inMemory, overSlowMount(fromMount, within(0.5, xcp))},
	{"go-fsync", onDisk, versus("`--fsync`", goTree, firstCopy, ours("--fsync"), within(1.5, xcpThenSync))},

	{"update", onDisk, updating(15_000, within(0.6, rsync))},
	{"rename-folder", onDisk, renamingGoSources(within(0.5, rcloneTracking), within(0.2, rsync))},
	{"rename-large", onDisk, renamingLargeFile(within(0.2, rsync))},
	{"delete-own", inMemory, deleting(ownCopies, within(0.9, rm))},
	{"delete-own-disk", onDisk, deleting(ownCopies, within(0.9, rm))},
	{"delete-foreign", inMemory, deleting(foreignFiles, within(2, rm))},

	{"tasks-plain", onDisk, manyTasks(plainTasks, unchanged, growthTarget)},
	{"tasks-chained", onDisk, manyTasks(chainedTasks, eachChanged, 15)},
	{"tasks-exec", onDisk, manyTasks(tasksWithExec, eachChanged, 15)},
	{"tasks-trash", onDisk, tasksBesideAFullTrash},
	{"call-small", onDisk, smallCalls(false, 1.2)},
	{"call-memfs", inMemory, smallCalls(true, 4)},
	{"call-only", onDisk, oneEditedFile(10_000, 4)},
	{"call-only-100k", onDisk, oneEditedFile(100_000, 4)},
	{"call-basepath", inMemory, firstCopyThroughBasePathFs},
	{"memfs-unchanged", inMemory, growthOnMemMapFs(unchanged)},
	{"memfs-copy", inMemory, growthOnMemMapFs(firstCopy)},

	{"watch", onDisk, saveToMirror("default debounce", ours("--watch"))},
	{"watch-0s", onDisk, saveToMirror("`--debounce 0s`", ours("--watch", "--debounce", "0s"), within(1.0, lsyncd))},
	{"watch-rename", onDisk, saveAfterRename},
	{"watch-git", onDisk, saveUnderGit},
	{"watch-exec", onDisk, idleThenSteadySaves},
	{"watch-dirs", onDisk, watchingDirectories},

	{"refuse-braces", inMemory, refusing("2,000 patterns of 1,024 alternatives", manyBraces)},
	{"refuse-renames", inMemory, refusing("40 renames that double a name", doublingRenames)},
	{"refuse-tarball", inMemory, refusing("a 16 kB tarball of implied directories", impliedDirectories)},

	{"memory-transform", inMemory, transforming},
	{"memory-500k", onDisk, peakMemory("20 a directory", shaped(500_000, 20, ""), firstCopy, unchanged)},
	{"memory-500k-flat", onDisk, peakMemory("one directory", shaped(500_000, 500_000, ""), firstCopy)},
	{"memory-500k-dirs", onDisk, peakMemory("5 a directory, long names", shaped(500_000, 5, "a-name-as-long-as-a-hashed-asset-"), firstCopy)},
	{"go-uncached", onDisk, uncached(within(1.1, xcp))},
}, packScenarios)

const growthTarget = 12

func within(target float64, t tool) rival { return rival{tool: t, target: target} }

// onFewer is treesync itself on a smaller tree.
func onFewer(files int, target float64, t trial) rival {
	return rival{tool{label: "treesync, " + count(files)}, target, t}
}

func versus(note string, makeTree source, found state, us tool, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		src, err := makeTree(ctx, b)
		if err != nil {
			return err
		}
		return b.contest(ctx, b.schedule(), note, src, found, us, rivals...)
	}
}

// versusEarlier takes more runs than the others, since it looks for a small difference.
func versusEarlier(ctx context.Context, b *bench) error {
	if b.earlier == "" {
		return skip("name a binary with `-earlier`")
	}
	src, err := small(100_000)(ctx, b)
	if err != nil {
		return err
	}
	earlier := tool{label: "an earlier treesync", program: b.earlier, args: ours().args}
	return b.contest(ctx, schedule{warmUps: 2, runs: 4*b.runs + 1}, "", src, unchanged, ours(), within(1.05, earlier))
}

func growth(found state) runner {
	return func(ctx context.Context, b *bench) error {
		many, few, err := b.manyAndFew(ctx, 10_000)
		if err != nil {
			return err
		}
		s := b.schedule()
		s.check = func() error { return errors.Join(b.checkKept(ctx, many, ours()), b.checkKept(ctx, few, ours())) }
		return b.race(s, describe(found, many.label, "ten times the files"), b.syncing(ctx, ours(), many, found),
			onFewer(len(few.files), growthTarget, b.syncing(ctx, ours(), few, found)))
	}
}

func growthOnMemMapFs(found state) runner {
	return func(ctx context.Context, b *bench) error {
		many, few := b.scaled(100_000), b.scaled(10_000)
		return b.race(b.longSchedule(), describe(found, count(many), "ten times the files, in a `MemMapFs`"), b.onMemMapFs(ctx, many, found),
			onFewer(few, growthTarget, b.onMemMapFs(ctx, few, found)))
	}
}

func saveToMirror(note string, us tool, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		many, few, err := b.manyAndFew(ctx, 1_000)
		if err != nil {
			return err
		}
		rivals := withTrials(rivals, func(t tool) trial { return b.watching(ctx, t, many) })
		// One run, because it is already the median of many saves.
		return b.race(schedule{runs: 1}, describe("save to mirror", many.label, note), b.watching(ctx, us, many),
			append(rivals, onFewer(len(few.files), 2, b.watching(ctx, us, few)))...)
	}
}

func (b *bench) manyAndFew(ctx context.Context, fewFiles int) (many, few tree, err error) {
	if many, err = small(100_000)(ctx, b); err == nil {
		few, err = small(fewFiles)(ctx, b)
	}
	return many, few, err
}

func describe(found state, what, note string) string {
	if note == "" {
		return fmt.Sprintf("%s, %s", found, what)
	}
	return fmt.Sprintf("%s, %s (%s)", found, what, note)
}
