package treesync

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
)

// This file gets a run its destination: found, locked and, if need be, created.

// lockRetry is how often a waiting run tries the lock. A blocking call could not be cancelled.
const lockRetry = 20 * time.Millisecond

// destLock is a job's hold on its destination. The quick and the full pass of
// a watcher share it.
type destLock struct {
	mu      sync.Mutex
	held    io.Closer
	on      fsys.ID
	holders int
}

func (l *destLock) try(disk fsys.Writable, dest *fsys.Location) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders > 0 && l.on != dest.Info.ID {
		return fsys.ErrLocked
	}
	if l.holders == 0 {
		if l.held, err = disk.TryLock(dest.Path); err != nil {
			return err
		}
	}
	l.on = dest.Info.ID
	l.holders++
	return nil
}

func (l *destLock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders--; l.holders == 0 {
		_ = l.held.Close() // The lock goes with the descriptor in any case.
	}
}

// claimDest locates the destination and, if it exists and will be written,
// waits for its turn on it.
func (r *run) claimDest(ctx context.Context) (*fsys.Location, error) {
	for waited := false; ; waited = true {
		dest, err := plan.LocateDest(r.disk, r.into(), !r.spec.NoDelete)
		if err != nil || !dest.Exists() || r.dryRun || r.locked {
			return dest, err
		}
		switch err := r.lock.try(r.disk, dest); {
		case err == nil:
			r.locked = true
			return dest, nil
		case !errors.Is(err, fsys.ErrLocked) || r.focus != nil:
			return nil, report.Failure("lock", r.into(), err)
		case !waited:
			r.warn(report.Warning{Kind: report.Waiting, Path: r.into(), Message: fmt.Sprintf("waiting for another run on %q to finish", r.into())})
		}
		if err := pause(ctx, lockRetry); err != nil {
			return nil, err
		}
	}
}

// createDest makes the destination, now that the plan has passed. It could not
// be locked before, so if another run has filled it meanwhile, we plan again.
func (r *run) createDest(ctx context.Context, p *plan.Plan) (*plan.Plan, error) {
	if r.dryRun {
		return p, nil
	}
	if r.focus != nil {
		return nil, fs.ErrNotExist // Only a full pass can fill it.
	}
	made, err := apply.MakeRoot(r.tree.Dest, r.spec.Fsync)
	if err != nil {
		return nil, report.Failure("create", r.into(), err)
	}
	dest, err := r.claimDest(ctx)
	if err != nil {
		return nil, err
	}
	root := p.Root
	root.Ref.At, root.ID, root.OldPerm, root.Perm = made, made.Info.ID, made.Info.Perm, made.Info.Perm
	var cursor fsys.Cursor
	defer cursor.Close()
	entries, err := cursor.List(root.Ref)
	if err != nil {
		return nil, report.Failure("read", r.into(), err)
	}
	if len(entries) == 0 && dest.Info.ID == made.Info.ID {
		return p, nil
	}
	r.tree.Close()
	r.hints = false
	return r.plan(ctx)
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
