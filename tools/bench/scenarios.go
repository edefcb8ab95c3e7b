//go:build linux

package main

import (
	"context"
	"fmt"
)

type scenario struct {
	name string
	run  runner
}

func (s scenario) String() string { return s.name }

// A runner makes its trees, measures, and prints its rows.
type runner func(context.Context, *bench) error

var scenarios = []scenario{
	{"unchanged", versus("", small(100_000), unchanged, ours(), within(0.30, rsync))},
	{"one-changed", versus("", small(100_000), oneChanged, ours(), within(0.30, rsync))},
	{"go-copy", versus("", goTree, firstCopy, ours(), within(0.30, rsync), within(1.1, xcp), rival{tool: rclone})},
	{"go-unchanged", versus("", goTree, unchanged, ours(), within(0.5, rsync))},
	{"go-no-times", versus("`--no-times`", goTree, unchanged, ours("--no-times"), within(0.4, rsync))},
	{"go-uncached", uncached(within(1.0, xcp))},
	{"zip-unchanged", unpacking(zipFormat, unchanged, within(0.1, unzip))},
	{"tgz-copy", unpacking(tgzFormat, firstCopy, within(1.1, untar))},
	{"slow-to", overSlowMount(toMount, within(0.2, xcp))},
	{"slow-from", overSlowMount(fromMount, within(0.5, xcp))},
	{"small-copy", versus("", small(50_000), firstCopy, ours(), within(0.33, rsync), within(1.0, xcp))},
	{"flat", versus("one directory", flat, unchanged, ours(), within(0.45, rsync))},
	{"large", versus("", large, firstCopy, ours(), within(1.1, xcp))},
	{"delete", versus("", survivor, stale, ours(), within(0.8, rm))},
	{"content", versus("`--compare content`", goTree, unchanged, ours("--compare", "content"), within(0.5, rsyncChecksum))},
	{"patterns-unchanged", versus("50 patterns", small(100_000), unchanged, ours(patternFlags()...), within(1.15, ours()))},
	{"patterns-copy", versus("50 patterns", small(50_000), firstCopy, ours(patternFlags()...), within(1.15, ours()))},
	{"memory-unchanged", peakMemory(unchanged, 36)},
	{"memory-copy", peakMemory(firstCopy, 110)},
	{"growth-unchanged", growth(unchanged)},
	{"growth-copy", growth(firstCopy)},
	{"growth-tasks", manyTasks},
	{"memfs-unchanged", growthInMemory(unchanged)},
	{"memfs-copy", growthInMemory(firstCopy)},
	{"watch", saveToMirror("default debounce", ours("--watch"))},
	{"watch-0s", saveToMirror("`--debounce 0s`", ours("--watch", "--debounce", "0s"), within(1.0, lsyncd))},
	{"watch-exec", steadySaves},
	{"watch-rename", saveAfterRename},
}

const growthTarget = 12

func within(target float64, t tool) rival { return rival{tool: t, target: target} }

// onFewer is treesync itself on a smaller tree.
func onFewer(files int, target float64, t trial) rival {
	return rival{tool{label: "treesync, " + count(files)}, target, t}
}

// versus has every tool do the same work.
func versus(note string, makeTree source, found state, us tool, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		src, err := makeTree(ctx, b, b.newPath())
		if err != nil {
			return err
		}
		trialOf := func(t tool) trial { return b.onDisk(ctx, t, src, found) }
		return b.schedule().race(describe(found, src.label, note), trialOf(us), withTrials(rivals, trialOf)...)
	}
}

func withTrials(rivals []rival, trialOf func(tool) trial) []rival {
	for i, r := range rivals {
		rivals[i].trial = trialOf(r.tool)
	}
	return rivals
}

func peakMemory(found state, limit megabytes) runner {
	return func(ctx context.Context, b *bench) error {
		work := describe(found, count(b.scaled(500_000)), "peak memory")
		if advice := lack("time"); advice != "" {
			return skip(advice)
		}
		src, err := small(500_000)(ctx, b, b.newPath())
		if err != nil {
			return err
		}
		results, err := b.longSchedule().measure(b.onDisk(ctx, ours(), src, found))
		if err == nil {
			memoryRow(work, results[0], limit).print()
		}
		return err
	}
}

func growth(found state) runner {
	return func(ctx context.Context, b *bench) error {
		many, few, err := b.manyAndFew(ctx, 10_000)
		if err != nil {
			return err
		}
		return b.schedule().race(describe(found, many.label, "ten times the files"), b.onDisk(ctx, ours(), many, found),
			onFewer(len(few.files), growthTarget, b.onDisk(ctx, ours(), few, found)))
	}
}

func growthInMemory(found state) runner {
	return func(ctx context.Context, b *bench) error {
		many, few := b.scaled(100_000), b.scaled(10_000)
		return b.schedule().race(describe(found, count(many), "ten times the files, `MemMapFs`"), b.inMemory(ctx, many, found),
			onFewer(few, growthTarget, b.inMemory(ctx, few, found)))
	}
}

func saveToMirror(note string, us tool, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		many, few, err := b.manyAndFew(ctx, 1_000)
		if err != nil {
			return err
		}
		for i, r := range rivals {
			rivals[i].trial = b.watching(ctx, r.tool, many)
		}
		// One run, because it is already the median of many saves.
		return schedule{runs: 1}.race(describe("save to mirror", many.label, note), b.watching(ctx, us, many),
			append(rivals, onFewer(len(few.files), 2, b.watching(ctx, us, few)))...)
	}
}

func (b *bench) manyAndFew(ctx context.Context, fewFiles int) (many, few tree, err error) {
	if many, err = small(100_000)(ctx, b, b.newPath()); err == nil {
		few, err = small(fewFiles)(ctx, b, b.newPath())
	}
	return many, few, err
}

func describe(found state, what, note string) string {
	if note == "" {
		return fmt.Sprintf("%s, %s", found, what)
	}
	return fmt.Sprintf("%s, %s (%s)", found, what, note)
}
