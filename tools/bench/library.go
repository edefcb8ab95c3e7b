//go:build linux

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/afero"
	"github.com/spf13/fsync"

	"github.com/treesync/treesync/pkg/treesync"
)

// This file times small calls of the library beside spf13/fsync, which Go build tools use.

var spf13Fsync = tool{label: "spf13/fsync"}

// call syncs one path into another.
type call func(src, dst string) error

func callTreesync(ctx context.Context, on afero.Fs) call {
	return func(src, dst string) error {
		_, err := treesync.Sync(ctx, treesync.Spec{From: []treesync.Source{{Path: src}}, Into: dst, Filesystem: on})
		return err
	}
}

func callFsync(on afero.Fs) call {
	return func(src, dst string) error {
		return (&fsync.Syncer{Delete: true, SrcFs: on, DestFs: on}).Sync(dst, src)
	}
}

func ownProcessorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// callsPerSample is how many small calls one sample adds up.
const callsPerSample = 1000

// smallCalls compares the processor time of calls on ten unchanged files.
func smallCalls(isInMemory bool, target float64) runner {
	return func(ctx context.Context, b *bench) error {
		on, note := disk, "CPU time"
		if isInMemory {
			on, note = afero.NewMemMapFs(), "in a `MemMapFs`, CPU time"
		}
		src, err := generate(ctx, on, b.newPath(), smallFiles(10), b.seed)
		if err != nil {
			return err
		}
		calls := b.scaled(callsPerSample)
		trialOf := func(sync call) trial {
			dst := b.newPath()
			return func() (sample, error) {
				began := ownProcessorTime()
				for range calls {
					if err := sync(src.root, dst); err != nil {
						return sample{}, err
					}
				}
				return sample{elapsed: ownProcessorTime() - began}, checkMirror(ctx, on, src.root, dst)
			}
		}
		work := fmt.Sprintf("%s library calls on 10 unchanged files (%s)", number(calls), note)
		return b.race(b.schedule(), work, trialOf(callTreesync(ctx, on)), rival{spf13Fsync, target, trialOf(callFsync(on))})
	}
}

// oneEditedFile compares calls that are told which file of a large tree was edited.
func oneEditedFile(files int, target float64) runner {
	return func(ctx context.Context, b *bench) error {
		src, err := generate(ctx, disk, b.newPath(), smallFiles(b.scaled(files)), b.seed)
		if err != nil {
			return err
		}
		spec := treesync.Spec{From: []treesync.Source{{Path: src.root}}, Into: b.newPath(), CacheDir: b.newPath()}
		theirs := b.newPath()
		if _, err := treesync.Sync(ctx, spec); err != nil {
			return err
		}
		if err := callFsync(disk)(src.root, theirs); err != nil {
			return err
		}
		edits := min(len(src.files), b.scaled(callsPerSample))
		trialOf := func(dst string, sync func(name string) error) trial {
			return func() (total sample, err error) {
				for i := range edits {
					name := src.files[i*len(src.files)/edits]
					if _, err := src.edit(name); err != nil {
						return sample{}, err
					}
					began := time.Now()
					if err := sync(name); err != nil {
						return sample{}, err
					}
					total.elapsed += time.Since(began)
					if err := checkBytes(disk, filepath.Join(src.root, name), filepath.Join(dst, name)); err != nil {
						return sample{}, err
					}
				}
				return total, nil
			}
		}
		us := trialOf(spec.Into, func(name string) error {
			spec.Only = []string{name}
			_, err := treesync.Sync(ctx, spec)
			return err
		})
		peer := trialOf(theirs, func(name string) error {
			return callFsync(disk)(filepath.Join(src.root, name), filepath.Join(theirs, name))
		})
		work := fmt.Sprintf("%s library calls for one edited file among %s (`Spec.Only`, with a `CacheDir`)", number(edits), number(len(src.files)))
		return b.race(b.schedule(), work, us, rival{spf13Fsync, target, peer})
	}
}

func firstCopyThroughBasePathFs(ctx context.Context, b *bench) error {
	base := b.newPath()
	on := afero.NewBasePathFs(disk, base)
	src, err := generate(ctx, on, "/src", smallFiles(b.scaled(10_000)), b.seed)
	if err != nil {
		return err
	}
	trialOf := func(sync call) trial {
		return func() (sample, error) {
			if err := on.RemoveAll("/dst"); err != nil {
				return sample{}, err
			}
			if err := b.settle(); err != nil {
				return sample{}, err
			}
			began := time.Now()
			if err := sync("/src", "/dst"); err != nil {
				return sample{}, err
			}
			return sample{elapsed: time.Since(began)}, checkMirror(ctx, on, "/src", "/dst")
		}
	}
	return b.race(b.schedule(), describe(firstCopy, src.label, "the library, through a `BasePathFs`"),
		trialOf(callTreesync(ctx, on)), rival{spf13Fsync, 1.0, trialOf(callFsync(on))})
}
