//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	saves          = 31
	minGap, maxGap = 50 * time.Millisecond, 600 * time.Millisecond
)

// watching starts a watcher and takes the median time from a save to its
// mirror. Watchers do not take turns save by save: the full pass of one would
// slow the next, and its own next save would never meet that pass.
func (b *bench) watching(ctx context.Context, t tool, src tree) trial {
	return func() (result sample, err error) {
		peak, err := b.whileWatching(ctx, t, src, func(ctx context.Context, dst string) (err error) {
			result, err = b.timeSaves(ctx, src, dst)
			return err
		})
		result.peak = peak
		return result, err
	}
}

// whileWatching calls measure once a watcher has mirrored src, and checks the mirror afterwards.
func (b *bench) whileWatching(ctx context.Context, t tool, src tree, measure func(ctx context.Context, dst string) error) (megabytes, error) {
	dst := b.newPath()
	if err := os.Mkdir(dst, 0o755); err != nil {
		return 0, err
	}
	running, stop := context.WithCancelCause(ctx)
	peaks := make(chan megabytes)
	go func() {
		result, err := b.execute(running, t, src.root, dst)
		stop(errors.Join(errors.New("the watcher ended early"), err))
		peaks <- result.peak
	}()
	err := errors.Join(awaitMirror(running, src, dst), b.settle())
	if err == nil {
		err = measure(running, dst)
	}
	if err == nil {
		err = awaitMirror(running, src, dst)
	}
	stop(nil)
	peak := <-peaks
	if err != nil {
		return peak, fmt.Errorf("%s: %w", t.label, err)
	}
	return peak, os.RemoveAll(dst)
}

func awaitMirror(ctx context.Context, src tree, dst string) error {
	return await(ctx, 200*time.Millisecond, func() error { return checkMirror(ctx, disk, src.root, dst) })
}

func (b *bench) timeSaves(ctx context.Context, src tree, dst string) (sample, error) {
	random := rand.New(rand.NewPCG(b.seed, 0))
	results, err := schedule{warmUps: 1, runs: saves}.measure(func() (sample, error) {
		// Irregular, so that the saves cannot fall into step with a watcher's timers.
		time.Sleep(minGap + time.Duration(random.Int64N(int64(maxGap-minGap))))
		return timeSave(ctx, src, dst, pick(random, src.files))
	})
	if err != nil {
		return sample{}, err
	}
	return results[0], nil
}

func timeSave(ctx context.Context, src tree, dst, name string) (sample, error) {
	start := time.Now()
	want, err := src.edit(name)
	if err != nil {
		return sample{}, err
	}
	err = await(ctx, 200*time.Microsecond, func() error {
		if got, _ := os.ReadFile(filepath.Join(dst, name)); !bytes.Equal(got, want) {
			return fmt.Errorf("%w: it lacks the save of %s", errWrongMirror, name)
		}
		return nil
	})
	return sample{elapsed: time.Since(start)}, err
}

// await polls until check passes, and gives up after two minutes.
func await(ctx context.Context, interval time.Duration, check func() error) error {
	deadline := time.Now().Add(2 * time.Minute)
	pause := unix.NsecToTimespec(interval.Nanoseconds())
	for ctx.Err() == nil {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		_ = unix.Nanosleep(&pause, nil) // time.Sleep would round up to a millisecond
	}
	return context.Cause(ctx)
}

// This file measures a watcher of a large tree: what it costs, and what delays it.

const (
	steadySeconds   = 60
	coreShareTarget = 0.15
	execTarget      = 250 * time.Millisecond

	renames      = 11
	renameTarget = 2
	// renamePause lets the full pass of one rename end before the next save.
	renamePause = time.Second
)

// steadySaves saves a file every second. It prints the share of a core that the
// watcher takes, and the median time from a save to the start of --exec.
func steadySaves(ctx context.Context, b *bench) error {
	src, err := small(100_000)(ctx, b, b.newPath())
	if err != nil {
		return err
	}
	stamp := execStamp(b.newPath())
	var delay sample
	var share float64
	peak, err := b.whileWatching(ctx, ours("--watch", "--exec", stamp.command()), src, func(ctx context.Context, _ string) (err error) {
		delay, share, err = b.saveEverySecond(ctx, src, stamp)
		return err
	})
	if err != nil {
		return err
	}
	row{
		work: describe("watching", src.label, "a save a second, share of a core"), ourPeak: peak,
		ourTime: percent(share), target: percent(coreShareTarget), verdict: verdict(share <= coreShareTarget),
	}.print()
	row{
		work: describe("save to `--exec`", src.label, "a save a second"), ourPeak: peak,
		ourTime: milliseconds(delay.elapsed), target: milliseconds(execTarget), verdict: verdict(delay.elapsed <= execTarget),
	}.print()
	return nil
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func (b *bench) saveEverySecond(ctx context.Context, src tree, stamp execStamp) (delay sample, share float64, err error) {
	watcher, err := stamp.await(ctx) // The command runs after the first pass.
	if err != nil {
		return delay, 0, err
	}
	usedBefore, err := processorTime(watcher)
	if err != nil {
		return delay, 0, err
	}
	random := rand.New(rand.NewPCG(b.seed, 0))
	began := time.Now()
	delays, err := schedule{runs: steadySeconds}.measure(func() (sample, error) {
		saved := time.Now()
		if _, err := src.edit(pick(random, src.files)); err != nil {
			return sample{}, err
		}
		_, err := stamp.await(ctx)
		elapsed := time.Since(saved)
		time.Sleep(time.Second - elapsed)
		return sample{elapsed: elapsed}, err
	})
	if err != nil {
		return delay, 0, err
	}
	used, err := processorTime(watcher)
	return delays[0], (used - usedBefore).Seconds() / time.Since(began).Seconds(), err
}

// execStamp is a file in which each run of the command leaves the watcher's process ID.
type execStamp string

func (s execStamp) command() string {
	return "echo $PPID >'" + strings.ReplaceAll(string(s), "'", `'\''`) + "'"
}

// await waits for the next run.
func (s execStamp) await(ctx context.Context) (watcher int, err error) {
	err = await(ctx, time.Millisecond, func() error {
		text, err := os.ReadFile(string(s))
		if err == nil {
			watcher, err = strconv.Atoi(strings.TrimSpace(string(text)))
		}
		return err
	})
	return watcher, errors.Join(err, os.Remove(string(s)))
}

// processorTime returns what a process has used so far, without its children.
func processorTime(id int) (time.Duration, error) {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every Linux that Go runs on.
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
	if err != nil {
		return 0, err
	}
	afterName := bytes.Fields(line[bytes.LastIndexByte(line, ')')+1:])
	user, errUser := strconv.Atoi(string(afterName[11]))
	system, errSystem := strconv.Atoi(string(afterName[12]))
	return time.Duration(user+system) * tick, errors.Join(errUser, errSystem)
}

// saveAfterRename compares a save that follows the rename of a top-level
// directory with one that follows nothing.
func saveAfterRename(ctx context.Context, b *bench) error {
	oneFileEach := smallFiles(max(fanOut+1, b.scaled(20_000)))
	oneFileEach.perDir = 1
	src, err := generate(ctx, disk, b.newPath(), oneFileEach, b.seed)
	if err != nil {
		return err
	}
	var results []sample
	peak, err := b.whileWatching(ctx, ours("--watch"), src, func(ctx context.Context, dst string) (err error) {
		results, err = timeSavesAroundRenames(ctx, src, dst)
		return err
	})
	if err != nil {
		return err
	}
	results[0].peak = peak
	work := describe("save to mirror", strings.Replace(src.label, "files", "directories", 1), "just after one is renamed")
	ratioRow(work, within(renameTarget, tool{label: "treesync, a plain save"}), results[0], results[1]).print()
	return nil
}

func timeSavesAroundRenames(ctx context.Context, src tree, dst string) ([]sample, error) {
	from, to := filepath.Join(src.root, dirPath(fanOut)), filepath.Join(src.root, "renamed")
	saveAndRest := func() (sample, error) {
		result, err := timeSave(ctx, src, dst, src.files[1])
		if err == nil {
			err = awaitMirror(ctx, src, dst)
		}
		time.Sleep(renamePause)
		return result, err
	}
	renameFirst := func() (sample, error) {
		if err := os.Rename(from, to); err != nil {
			return sample{}, err
		}
		from, to = to, from
		return saveAndRest()
	}
	return schedule{warmUps: 1, runs: renames}.measure(renameFirst, saveAndRest)
}
