package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file gets a run its destination: found, locked and, if need be, created.

// lockRetry is how often a waiting run tries the lock. A blocking call could not be cancelled.
const lockRetry = 20 * time.Millisecond

// claimDest locates the destination and, if it exists and may be written, waits for its turn on it.
func (r *Run) claimDest(ctx context.Context) (*fsys.Location, error) {
	into := r.job.into()
	for tries := 1; ; tries++ {
		dest, err := r.job.locateDest()
		if err != nil || !dest.Exists() || r.Policy.ReadOnly {
			return dest, err
		}
		lock, err := r.job.FS.TryLock(dest.Path)
		if err == nil {
			r.lock = lock
			return dest, nil
		}
		if !errors.Is(err, fsys.ErrLocked) || r.Policy.NoWaiting {
			return nil, report.Failure("lock", into, err)
		}
		if tries == 1 {
			r.warn(report.Warning{Kind: report.Waiting, Path: into, Message: fmt.Sprintf("waiting for another run on %s to finish", report.Quote(into))})
		}
		if err := work.Pause(ctx, lockRetry); err != nil {
			return nil, err
		}
	}
}

// createDest makes the destination, now that the plan has passed. It could not be
// locked before, so another run may have filled it meanwhile.
func (r *Run) createDest(ctx context.Context) error {
	into := r.job.into()
	if r.Scope != nil {
		return report.Failure("write in", into, fs.ErrNotExist) // Only a whole run can fill it.
	}
	made, err := fsys.MakeDirs(r.sources.Dest, r.job.Attributes.StartPerm(r.plan.Root), r.job.Fsync)
	if err != nil {
		return report.Failure("create", into, err)
	}
	dest, err := r.claimDest(ctx)
	if err != nil {
		return err
	}
	root := r.plan.Root
	root.Ref.At, root.Volume = made, made.Volume
	root.ID, root.OldPerm, r.plan.Top.Done = made.Info.ID, made.Info.Perm, true
	var cursor fsys.Cursor
	defer cursor.Close()
	entries, err := cursor.List(root.Ref)
	if err != nil {
		return report.Failure("read", into, err)
	}
	if len(entries) > 0 || made.Volume.IDs.Replaced(made.Info.ID, dest.Info.ID) {
		return report.Refuse(report.ErrPlanOutdated, into,
			fmt.Sprintf("something else has created %s since the plan was made", report.Quote(into)), "plan again")
	}
	return nil
}
