//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// This file sets up the volumes on which a copy mostly waits.

// requestDelay is what the slow mount adds to each request.
const requestDelay = time.Millisecond

// skip is why a scenario cannot run on this machine.
type skip string

func (s skip) Error() string { return "skipped: " + string(s) }

// direction says which side of a copy is on the slow mount.
type direction string

const (
	toMount   direction = "to"
	fromMount direction = "from"
)

// overSlowMount times a first copy to or from a FUSE mount. Each run gets a new
// mount, so that none finds the kernel's caches filled.
func overSlowMount(way direction, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		if os.Geteuid() != 0 {
			return skip("mounting needs root")
		}
		server := filepath.Join(b.volumes[onDisk].dir, "slowfs")
		if output, err := exec.CommandContext(ctx, "go", "build", "-C", "tools/slowfs", "-o", server).CombinedOutput(); err != nil {
			return fmt.Errorf("building tools/slowfs, from the top of the repository: %w\n%s", err, output)
		}
		backing := b.newPath()
		src, err := generate(ctx, disk, filepath.Join(backing, "src"), smallFiles(b.scaled(2000)), b.seed)
		if err != nil {
			return err
		}
		trialOf := func(t tool) trial {
			return func() (sample, error) { return b.copyOverMount(ctx, t, server, backing, way) }
		}
		work := describe(firstCopy, src.label, fmt.Sprintf("%s a mount with %v a request", way, requestDelay))
		return b.race(b.longSchedule(), work, trialOf(ours()), withTrials(rivals, trialOf)...)
	}
}

func (b *bench) copyOverMount(ctx context.Context, t tool, server, backing string, way direction) (sample, error) {
	point := b.newPath()
	unmount, err := mountSlowly(ctx, server, backing, point)
	if err != nil {
		return sample{}, err
	}
	src, dst := filepath.Join(backing, "src"), filepath.Join(backing, "dst")
	from, to := src, filepath.Join(point, "dst")
	if way == fromMount {
		from, to = filepath.Join(point, "src"), dst
	}
	result, err := b.execute(ctx, t, from, to)
	if err = errors.Join(err, unmount()); err != nil {
		return sample{}, err
	}
	return result.sample, errors.Join(checkMirror(ctx, disk, src, dst), os.RemoveAll(dst))
}

func mountSlowly(ctx context.Context, server, backing, point string) (unmount func() error, err error) {
	if err := os.Mkdir(point, 0o755); err != nil {
		return nil, err
	}
	serving := exec.Command(server, backing, point, requestDelay.String())
	serving.Stderr = os.Stderr
	if err := serving.Start(); err != nil {
		return nil, err
	}
	unmount = func() error {
		err := unix.Unmount(point, unix.MNT_DETACH)
		_ = serving.Process.Kill() // It may have ended with its mount.
		_ = serving.Wait()
		return err
	}
	err = await(ctx, 10*time.Millisecond, func() error {
		_, err := os.Stat(filepath.Join(point, "src"))
		return err
	})
	if err != nil {
		return nil, errors.Join(err, unmount())
	}
	return unmount, nil
}

// dropCaches is where root asks the kernel to forget what it has read.
const dropCaches = "/proc/sys/vm/drop_caches"

// uncachedRuns does not follow -runs, since a disk's speed varies much from run to run.
const uncachedRuns = 9

// uncached times a first copy of Go's tree, with nothing of it in memory.
func uncached(rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		if unix.Access(dropCaches, unix.W_OK) != nil {
			return skip("dropping the kernel's caches needs root")
		}
		src, err := goTree(ctx, b)
		if err != nil {
			return err
		}
		trialOf := func(t tool) trial {
			return func() (sample, error) { return b.copyUncached(ctx, t, src) }
		}
		return b.race(schedule{runs: b.scaled(uncachedRuns)}, describe(firstCopy, src.label, "nothing cached"), trialOf(ours()), withTrials(rivals, trialOf)...)
	}
}

func (b *bench) copyUncached(ctx context.Context, t tool, src tree) (sample, error) {
	unix.Sync()
	if err := os.WriteFile(dropCaches, []byte("3"), 0); err != nil {
		return sample{}, err
	}
	// Loading the program is not what is measured.
	if _, err := firstLine(ctx, cmp.Or(t.program, b.binary), "--version"); err != nil {
		return sample{}, err
	}
	return b.copyAnew(ctx, t, src)
}
