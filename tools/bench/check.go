//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"
)

var errWrongMirror = errors.New("wrong mirror")

// checkMirror compares the names, types, sizes and bytes of two trees. It shares
// no code with the engine, so that they cannot share a mistake.
func checkMirror(ctx context.Context, fsys afero.Fs, src, dst string) error {
	want, srcErr := afero.ReadDir(fsys, src)
	got, dstErr := afero.ReadDir(fsys, dst)
	if err := errors.Join(srcErr, dstErr); err != nil {
		return err
	}
	if !slices.EqualFunc(want, got, sameEntry) {
		return fmt.Errorf("%w: names, types or sizes differ in %s", errWrongMirror, dst)
	}
	for _, entry := range want {
		from, to := filepath.Join(src, entry.Name()), filepath.Join(dst, entry.Name())
		var err error
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case entry.IsDir():
			err = checkMirror(ctx, fsys, from, to)
		case entry.Mode().IsRegular():
			err = checkBytes(fsys, from, to)
		}
		if err != nil {
			return err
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
