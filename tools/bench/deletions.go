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
	ownCopies    origin = "treesync's own copies"
	foreignFiles origin = "foreign, so saved in the trash"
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
		// Without a limit, so many deletions are refused as a likely mistake.
		us := ours("--max-delete", fmt.Sprint(2*len(stale.files)))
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
	saved := treesync.ListTrash(b.trash())
	switch mustSave := by == foreignFiles && t.program == ""; {
	case mustSave && len(saved) == 1:
		err = checkMirror(ctx, disk, stale.root, filepath.Join(saved[0].Path, staleDir))
	case mustSave || len(saved) > 0:
		err = fmt.Errorf("the trash holds %d runs", len(saved))
	}
	return result.sample, errors.Join(err, checkMirror(ctx, disk, src.root, dst), os.RemoveAll(b.trash()))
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
