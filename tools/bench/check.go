//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/afero"
	"golang.org/x/sync/errgroup"
)

var errWrongMirror = errors.New("wrong mirror")

// checkMirror compares the names, types, sizes and bytes of two trees. It shares
// no code with the engine, so that they cannot share a mistake.
func checkMirror(ctx context.Context, fsys afero.Fs, src, dst string) error {
	files, ctx := errgroup.WithContext(ctx)
	files.SetLimit(2 * runtime.NumCPU())
	err := checkDir(ctx, fsys, src, dst, files)
	return cmp.Or(files.Wait(), err)
}

// checkDir leaves the reading of bytes to a group, a batch of files at a time.
func checkDir(ctx context.Context, fsys afero.Fs, src, dst string, files *errgroup.Group) error {
	const batchSize = 100
	want, srcErr := afero.ReadDir(fsys, src)
	got, dstErr := afero.ReadDir(fsys, dst)
	if err := errors.Join(srcErr, dstErr, ctx.Err()); err != nil {
		return err
	}
	if !slices.EqualFunc(want, got, sameEntry) {
		return fmt.Errorf("%w: names, types or sizes differ in %s", errWrongMirror, dst)
	}
	for batch := range slices.Chunk(want, batchSize) {
		files.Go(func() error { return checkFiles(fsys, src, dst, batch) })
	}
	for _, entry := range want {
		if entry.IsDir() {
			if err := checkDir(ctx, fsys, filepath.Join(src, entry.Name()), filepath.Join(dst, entry.Name()), files); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkFiles(fsys afero.Fs, src, dst string, entries []fs.FileInfo) error {
	for _, entry := range entries {
		if entry.Mode().IsRegular() {
			if err := checkBytes(fsys, filepath.Join(src, entry.Name()), filepath.Join(dst, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func sameEntry(a, b fs.FileInfo) bool {
	return a.Name() == b.Name() && a.Mode().Type() == b.Mode().Type() && (a.IsDir() || a.Size() == b.Size())
}

func checkBytes(fsys afero.Fs, src, dst string) error {
	want, srcErr := afero.ReadFile(fsys, src)
	got, dstErr := afero.ReadFile(fsys, dst)
	if err := errors.Join(srcErr, dstErr); err != nil {
		return err
	}
	if !bytes.Equal(want, got) {
		return fmt.Errorf("%w: bytes differ in %s", errWrongMirror, dst)
	}
	return nil
}
