//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/treesync/treesync/pkg/treesync"
)

// staleDir holds all the stale files, so that rm can leave a true mirror too.
const staleDir = "stale"

var rm = tool{label: "`rm -rf`", program: "rm", args: func(_, dst string) []string {
	return []string{"-rf", filepath.Join(dst, staleDir)}
}}

// origin is who wrote the files that are deleted.
type origin string

const (
	ownCopies    origin = "own copies, saved in the trash"
	foreignFiles origin = "foreign, saved in the trash"
)

// deleting times the removal of all but one of a destination's files.
func deleting(by origin, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		stale, err := small(50_000)(ctx, b)
		if err != nil {
			return err
		}
		survivor, err := generate(ctx, disk, b.newPath(), smallFiles(1), b.seed)
		if err != nil {
			return err
		}
		trialOf := func(t tool) trial {
			return func() (sample, error) { return b.delete(ctx, t, by, survivor, stale) }
		}
		us := ours("--allow", "mass-delete")
		return b.race(b.schedule(), fmt.Sprintf("deleting %s (%s)", stale.label, by), trialOf(us), withTrials(rivals, trialOf)...)
	}
}

func (b *bench) delete(ctx context.Context, t tool, by origin, src, stale tree) (sample, error) {
	dst := b.newPath()
	if err := b.leaveStale(ctx, by, src, stale, dst); err != nil {
		return sample{}, err
	}
	result, err := b.timed(ctx, t, src.root, dst)
	if err != nil {
		return sample{}, err
	}
	if t.program == "" {
		err = b.checkSaved(ctx, by, stale, dst)
	}
	return result.sample, errors.Join(err, checkMirror(ctx, disk, src.root, dst), os.RemoveAll(b.trash()))
}

func (b *bench) checkSaved(ctx context.Context, by origin, stale tree, dst string) error {
	runs := treesync.ListTrash(b.trash(), dst)
	if len(runs) != 1 || (runs[0].Trashed > 0) != (by == foreignFiles) {
		return fmt.Errorf("the trash holds %+v", runs)
	}
	return checkMirror(ctx, disk, stale.root, filepath.Join(runs[0].Path, staleDir))
}

// leaveStale makes dst a mirror of src, with a copy of the stale files as well.
func (b *bench) leaveStale(ctx context.Context, by origin, src, stale tree, dst string) error {
	if by == foreignFiles {
		_, errOwn := b.execute(ctx, ours(), src.root, dst)
		// The record of that pair knows nothing of a sync between other folders.
		_, errForeign := b.execute(ctx, ours(), stale.root, filepath.Join(dst, staleDir))
		return errors.Join(errOwn, errForeign)
	}
	inSource := filepath.Join(src.root, staleDir)
	if err := os.Rename(stale.root, inSource); err != nil {
		return err
	}
	_, err := b.execute(ctx, ours(), src.root, dst)
	return errors.Join(err, os.Rename(inSource, stale.root))
}
