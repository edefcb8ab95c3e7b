//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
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
	return peak, nil
}

func awaitMirror(ctx context.Context, src tree, dst string) error {
	return await(ctx, time.Second/2, func() error { return checkMirror(ctx, disk, src.root, dst) })
}

func (b *bench) timeSaves(ctx context.Context, src tree, dst string) (sample, error) {
	random := rand.New(rand.NewPCG(b.seed, 0))
	results, err := schedule{warmUps: 1, runs: b.scaled(saves)}.measure(func() (sample, error) {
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

const (
	idleSeconds     = 30
	idleShareTarget = 0.01

	steadySeconds   = 30
	coreShareTarget = 0.15
	execTarget      = 250 * time.Millisecond

	// gitTarget leaves no time for a run of git.
	gitTarget = 1.15

	renames      = 5
	renameTarget = 2
	// renamePause lets the full pass of one rename end before the next save.
	renamePause = time.Second
)

// idleThenSteadySaves prints the share of a core that a watcher takes while idle, and
// with a save every second; and the median time from a save to the start of --exec.
func idleThenSteadySaves(ctx context.Context, b *bench) error {
	src, err := small(100_000)(ctx, b)
	if err != nil {
		return err
	}
	stamp := execStamp(b.newPath())
	var delay sample
	var idle, busy float64
	peak, err := b.whileWatching(ctx, ours("--watch", "--exec", stamp.command()), src, func(ctx context.Context, _ string) error {
		watcher, err := stamp.await(ctx) // The command runs after the first pass.
		if err != nil {
			return err
		}
		if idle, err = coreShare(watcher, func() error { return rest(ctx, time.Duration(b.scaled(idleSeconds))*time.Second) }); err != nil {
			return err
		}
		busy, err = coreShare(watcher, func() (err error) {
			delay, err = b.saveEverySecond(ctx, src, stamp)
			return err
		})
		return err
	})
	if err != nil {
		return err
	}
	delay.peak = peak
	b.print(row{
		work: describe("save to `--exec`", src.label, "a save a second"),
		ours: delay.String(), target: target(milliseconds(execTarget), delay.elapsed <= execTarget),
	})
	b.print(shareRow(describe("watching", src.label, "a save a second"), busy, coreShareTarget))
	b.print(shareRow(describe("watching", src.label, "idle"), idle, idleShareTarget))
	return nil
}

func shareRow(work string, share, limit float64) row {
	return row{work: work, ours: fmt.Sprintf("%.1f%% of a core", 100*share), target: target(fmt.Sprintf("%.0f%%", 100*limit), share <= limit)}
}

func rest(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// coreShare returns how much of a core a process takes while something is done.
func coreShare(process int, do func() error) (float64, error) {
	before, errBefore := processorTime(process)
	began := time.Now()
	err := do()
	after, errAfter := processorTime(process)
	return (after - before).Seconds() / time.Since(began).Seconds(), errors.Join(errBefore, err, errAfter)
}

func (b *bench) saveEverySecond(ctx context.Context, src tree, stamp execStamp) (sample, error) {
	random := rand.New(rand.NewPCG(b.seed, 0))
	delays, err := schedule{runs: b.scaled(steadySeconds)}.measure(func() (sample, error) {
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
		return sample{}, err
	}
	return delays[0], nil
}

// watchingDirectories prints the peak memory of a watcher, from its first copy through some saves.
func watchingDirectories(ctx context.Context, b *bench) error {
	src, err := b.directories(ctx, 100_000)
	if err != nil {
		return err
	}
	result, err := b.watching(ctx, ours("--watch"), src)()
	if err == nil {
		b.print(memoryRow(describe("save to mirror", src.label, ""), result, 120))
	}
	return err
}

// directories makes a tree with one file in each directory.
func (b *bench) directories(ctx context.Context, n int) (tree, error) {
	s := smallFiles(max(fanOut+1, b.scaled(n)))
	s.perDir = 1
	t, err := generate(ctx, disk, b.newPath(), s, b.seed)
	t.label = number(s.files) + " directories"
	return t, err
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

// afterRename is a save that follows the rename of a top-level directory.
type afterRename struct {
	note string
	// delay is the time between the two. The longer one falls in the rename's full pass.
	delay time.Duration
	// isInside says that the file lies in that directory.
	isInside bool
}

var savesAfterRename = []afterRename{
	{note: "just after one is renamed"},
	{note: "in one just renamed", isInside: true},
	{note: "a quarter of a second after one is renamed", delay: 250 * time.Millisecond},
}

// saveAfterRename compares each of those saves with one that follows nothing.
func saveAfterRename(ctx context.Context, b *bench) error {
	src, err := b.directories(ctx, 20_000)
	if err != nil {
		return err
	}
	var results []sample
	peak, err := b.whileWatching(ctx, ours("--watch"), src, func(ctx context.Context, dst string) (err error) {
		results, err = b.timeSavesAroundRenames(ctx, src, dst)
		return err
	})
	if err != nil {
		return err
	}
	for i, save := range savesAfterRename {
		result := results[i+1]
		result.peak = peak
		b.print(ratioRow(describe("save to mirror", src.label, save.note), within(renameTarget, tool{label: "treesync, a plain save"}), result, results[0]))
	}
	return nil
}

// timeSavesAroundRenames returns the time of a plain save, and then those of savesAfterRename.
func (b *bench) timeSavesAroundRenames(ctx context.Context, src tree, dst string) ([]sample, error) {
	name, otherName := dirPath(1), "renamed"
	var inside string
	for _, file := range src.files {
		if below, isBelow := strings.CutPrefix(file, name+"/"); isBelow {
			inside = below // The last is among the deepest.
		}
	}
	saveAndRest := func(file string) (sample, error) {
		result, err := timeSave(ctx, src, dst, file)
		if err == nil {
			err = awaitMirror(ctx, src, dst)
		}
		time.Sleep(renamePause)
		return result, err
	}
	outside := src.files[2]
	trials := []trial{func() (sample, error) { return saveAndRest(outside) }}
	for _, save := range savesAfterRename {
		trials = append(trials, func() (sample, error) {
			if err := os.Rename(filepath.Join(src.root, name), filepath.Join(src.root, otherName)); err != nil {
				return sample{}, err
			}
			name, otherName = otherName, name
			time.Sleep(save.delay)
			if save.isInside {
				return saveAndRest(filepath.Join(name, inside))
			}
			return saveAndRest(outside)
		})
	}
	return schedule{warmUps: 1, runs: b.scaled(renames)}.measure(trials...)
}

// saveUnderGit compares a save of a tracked file with one that Git has no say in.
func saveUnderGit(ctx context.Context, b *bench) error {
	repository := b.newPath()
	src, err := generate(ctx, disk, filepath.Join(repository, "src"), smallFiles(b.scaled(10_000)), b.seed)
	if err != nil {
		return err
	}
	for _, args := range [][]string{{"init", "--quiet"}, {"add", "--all"}} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir = repository
		if output, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w: %s", args[0], err, output)
		}
	}
	without := rival{tool{label: "treesync, without `--git`"}, gitTarget, b.watching(ctx, ours("--watch"), src)}
	return b.race(schedule{runs: 1}, describe("save to mirror", src.label, "`--git`"), b.watching(ctx, ours("--watch", "--git"), src), without)
}
