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
