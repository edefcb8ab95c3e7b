//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/pkg/treesync"
)

// state is what a tool finds in the destination.
type state string

const (
	firstCopy   state = "first copy"
	unchanged   state = "nothing changed"
	oneChanged  state = "one file changed"
	eachChanged state = "one file changed in each"
)

// contest has treesync and its rivals do the same work.
func (b *bench) contest(ctx context.Context, s schedule, note string, src tree, found state, us tool, rivals ...rival) error {
	switch found {
	case unchanged:
		s.check = func() error { return b.checkKept(ctx, src, append(toolsOf(rivals), us)...) }
	case oneChanged:
		s.check = func() error { return b.checkCaughtUp(ctx, src, us) }
	}
	trialOf := func(t tool) trial { return b.syncing(ctx, t, src, found) }
	return b.race(s, describe(found, src.label, note), trialOf(us), withTrials(rivals, trialOf)...)
}

func toolsOf(rivals []rival) (tools []tool) {
	for _, r := range rivals {
		tools = append(tools, r.tool)
	}
	return tools
}

func withTrials(rivals []rival, trialOf func(tool) trial) []rival {
	for i, r := range rivals {
		rivals[i].trial = trialOf(r.tool)
	}
	return rivals
}

// syncing times a tool, and checks what it had to write. The rest is for checkKept.
func (b *bench) syncing(ctx context.Context, t tool, src tree, found state) trial {
	if found == firstCopy {
		return func() (sample, error) { return b.copyAnew(ctx, t, src) }
	}
	name := src.files[len(src.files)/2] // Always the same, or the edits made for the other tools would add up.
	return func() (sample, error) {
		dst, err := b.keptMirror(ctx, t, src)
		if err == nil && found == oneChanged {
			_, err = src.edit(name)
		}
		if err != nil {
			return sample{}, err
		}
		result, err := b.timed(ctx, t, src.input(), dst)
		if err == nil && found == oneChanged {
			err = checkBytes(disk, filepath.Join(src.root, name), filepath.Join(dst, name))
		}
		return result.sample, err
	}
}

func (b *bench) copyAnew(ctx context.Context, t tool, src tree) (sample, error) {
	dst := b.newPath()
	result, err := b.timed(ctx, t, src.input(), dst)
	if err != nil {
		return sample{}, err
	}
	if err := checkMirror(ctx, disk, src.root, dst); err != nil {
		return sample{}, fmt.Errorf("%s: %w", t.label, err)
	}
	if b.on == &b.volumes[onDisk] {
		// It stays for now: ext4 can be slow to make files just after many were deleted.
		return result.sample, nil
	}
	return result.sample, os.RemoveAll(dst)
}

// mirrorKey is the same for two versions of treesync, so that they find the same files.
func mirrorKey(t tool, src tree) string { return strings.Join(t.args(src.input(), ""), " ") }

// keptMirror returns a mirror that the tool has made, and that lasts as long as its source.
func (b *bench) keptMirror(ctx context.Context, t tool, src tree) (string, error) {
	if dst, exists := b.on.mirrors[mirrorKey(t, src)]; exists {
		return dst, nil
	}
	dst := b.newPathIn(filepath.Dir(src.input()))
	b.on.mirrors[mirrorKey(t, src)] = dst
	_, err := b.execute(ctx, t, src.input(), dst)
	return dst, err
}

// checkKept checks the mirrors of those tools that have run.
func (b *bench) checkKept(ctx context.Context, src tree, tools ...tool) error {
	for _, t := range tools {
		if dst, exists := b.on.mirrors[mirrorKey(t, src)]; exists {
			if err := checkMirror(ctx, disk, src.root, dst); err != nil {
				return fmt.Errorf("%s: %w", t.label, err)
			}
		}
	}
	return nil
}

// checkCaughtUp first gives a tool the edit that was made for a rival after its last run.
func (b *bench) checkCaughtUp(ctx context.Context, src tree, t tool) error {
	if _, err := b.syncing(ctx, t, src, unchanged)(); err != nil {
		return err
	}
	return b.checkKept(ctx, src, t)
}

// timed is execute on a machine that has settled.
func (b *bench) timed(ctx context.Context, t tool, src, dst string) (outcome, error) {
	if err := b.settle(); err != nil {
		return outcome{}, err
	}
	return b.execute(ctx, t, src, dst)
}

// settle keeps our garbage and the kernel's write-back out of the next measurement.
func (b *bench) settle() error {
	runtime.GC()
	return b.syncVolume()
}

func (b *bench) syncVolume() error {
	dir, err := os.Open(b.on.dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}

// onMemMapFs times the library. Each run gets a new filesystem, since a large
// tree left on the heap would spare a small one its garbage collections.
func (b *bench) onMemMapFs(ctx context.Context, files int, found state) trial {
	return func() (sample, error) {
		mem := afero.NewMemMapFs()
		spec := treesync.Spec{From: []treesync.Source{{Path: "/src"}}, Into: "/dst", Filesystem: mem}
		_, err := generate(ctx, mem, "/src", smallFiles(files), b.seed)
		if err == nil && found == unchanged {
			_, err = treesync.Sync(ctx, spec)
		}
		if err != nil {
			return sample{}, err
		}
		runtime.GC()
		start := time.Now()
		if _, err := treesync.Sync(ctx, spec); err != nil {
			return sample{}, err
		}
		elapsed := time.Since(start)
		return sample{elapsed: elapsed}, checkMirror(ctx, mem, "/src", "/dst")
	}
}
