//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/pkg/treesync"
)

// state is what a tool finds in the destination.
type state string

const (
	firstCopy  state = "first copy"
	unchanged  state = "nothing changed"
	oneChanged state = "one file changed"
	stale      state = "deleting stale files"
)

// staleDir holds all the stale files, so that rm can leave a true mirror too.
const staleDir = "stale"

func (b *bench) staleFiles() shape { return smallFiles(b.scaled(50_000)) }

// newPath names a tree that does not exist yet.
func (b *bench) newPath() string {
	b.named++
	return filepath.Join(b.trees(), fmt.Sprint(b.named))
}

// onDisk times a tool on a destination of its own.
func (b *bench) onDisk(ctx context.Context, t tool, src tree, found state) trial {
	dst := b.newPath()
	return func() (sample, error) {
		if err := errors.Join(b.arrange(ctx, t, src, dst, found), b.settle()); err != nil {
			return sample{}, err
		}
		result, err := b.execute(ctx, t, src.input(), dst)
		if err != nil {
			return result, err
		}
		if err := checkMirror(ctx, disk, src.root, dst); err != nil {
			return result, fmt.Errorf("%s: %w", t.label, err)
		}
		if found == firstCopy || found == stale {
			return result, os.RemoveAll(dst)
		}
		return result, nil
	}
}

// arrange brings dst into the state that the tool is to find.
func (b *bench) arrange(ctx context.Context, t tool, src tree, dst string, found state) (err error) {
	switch found {
	case stale:
		if err = os.CopyFS(dst, os.DirFS(src.root)); err == nil {
			_, err = generate(ctx, disk, filepath.Join(dst, staleDir), b.staleFiles(), b.seed)
		}
	case unchanged, oneChanged:
		if _, err = os.Stat(dst); err != nil {
			_, err = b.execute(ctx, t, src.input(), dst)
		}
		if err == nil && found == oneChanged {
			// Always the same file, or the edits made for the other tools would add up.
			_, err = src.edit(src.files[len(src.files)/2])
		}
	}
	return err
}

// settle keeps our garbage and the kernel's write-back out of the next measurement.
func (b *bench) settle() error {
	runtime.GC()
	dir, err := os.Open(b.scratch)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}

// inMemory times the library. Each run gets a new filesystem, since a large
// tree left on the heap would spare a small one its garbage collections.
func (b *bench) inMemory(ctx context.Context, files int, found state) trial {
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
