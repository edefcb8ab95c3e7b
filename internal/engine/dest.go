package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pack"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file gets a run its destination: found, guarded, locked and, if need be, created.

// locateDest finds the destination, and refuses one that cannot or should not be synced into.
func (j *Job) locateDest() (*fsys.Location, error) {
	into := j.into()
	dest, err := locateDir(j.FS, into, "the destination")
	if refusal, ok := errors.AsType[*report.Refusal](err); ok && refusal.Advice == nameADirectory && pack.FormatOf(into) != "" {
		refusal.Advice += " or, to write the archive, use " + j.Terms.Spell(option.PackAs)
	}
	if err != nil || j.NoDelete {
		return dest, err
	}
	advice := "sync into a subdirectory, or use " + j.Terms.Spell(option.NoDelete)
	danger := dangerIn(dest, j.FS)
	onDisk := j.FS.Caps().Disk
	if !onDisk {
		// An afero.Fs may be a view of the disk, under any name.
		realDanger := ""
		if !j.FS.Caps().InMemory {
			realDanger = dangerIn(dest, disk.New())
		}
		// Without an identity, a path that is spelt like the home directory may be it.
		hasIdentity := dest.Volume.IDs.Unique() || !dest.Info.Changed.IsZero()
		isAllowed := j.AllowRoot && (isRoot(dest) || hasIdentity)
		if realDanger != "" || isAllowed {
			danger = realDanger
		} else if isRoot(dest) {
			advice += " or " + j.Terms.Spell(option.AllowRoot)
		}
	}
	if danger == "" {
		return dest, nil
	}
	return nil, report.Refuse(report.ErrDangerousInto, into,
		fmt.Sprintf("the destination %s is %s, and all else in it would be deleted", report.Quote(into), danger), advice)
}

func isRoot(dest *fsys.Location) bool {
	return len(dest.Ancestors) == 0
}

// dangerIn says what the destination is to a filesystem, if it is its root or
// holds the home directory.
func dangerIn(dest *fsys.Location, on fsys.Filesystem) string {
	if isRoot(dest) && dest.FS == on {
		return "the root of the filesystem"
	}
	if root, err := fsys.Locate(on, string(filepath.Separator)); err == nil && root.Exists() {
		if _, within := identity.MayBeWithin(root, dest); within {
			return "the root of the filesystem"
		}
	}
	homePath := homeDir()
	if homePath == "" {
		return ""
	}
	if home, err := fsys.Locate(on, homePath); err == nil {
		below, within := identity.MayBeWithin(home, dest)
		isRealPath := home.Path == homePath && !on.Caps().LinksInPaths
		switch {
		case within && below == "":
			return "your home directory"
		case !within && isRealPath: // No other directory is on the way to it.
			return ""
		}
	}
	for _, part := range append(fsys.LinksOn(on, homePath), stepsTo(on, homePath)...) {
		if _, within := identity.MayBeWithin(part, dest); within {
			return "above your home directory"
		}
	}
	return ""
}

// homeDir asks the system if the environment does not say, as under cron.
func homeDir() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if me, err := user.Current(); err == nil {
		return me.HomeDir
	}
	return ""
}

// stepsTo locates a path and the directories above it, up to one that is its own real
// path. The first may be out of reach, or resolve to a drive of its own.
func stepsTo(on fsys.Filesystem, path string) (steps []*fsys.Location) {
	for {
		at, err := fsys.Locate(on, path)
		if err == nil {
			steps = append(steps, at)
		}
		isReal := err == nil && at.Path == path
		if isReal || filepath.Dir(path) == path {
			return steps
		}
		path = filepath.Dir(path)
	}
}

const nameADirectory = "name a directory"

// locateDir finds a directory that is to be written in, and may be missing yet.
func locateDir(on fsys.Filesystem, path, role string) (*fsys.Location, error) {
	dir, err := locateOutput(on, path, role)
	if err == nil && dir.Exists() && dir.Info.Type != fsys.Directory {
		return nil, report.Refuse(report.ErrInvalidSpec, path, fmt.Sprintf("%s %s is a file", role, report.Quote(path)), nameADirectory)
	}
	return dir, err
}

// locateOutput finds something that is to be written, and may be missing yet. Messages call it by its role.
func locateOutput(on fsys.Filesystem, path, role string) (*fsys.Location, error) {
	refuse := func(problem, advice string) error {
		return report.Refuse(report.ErrInvalidSpec, path, fmt.Sprintf("%s %s %s", role, report.Quote(path), problem), advice)
	}
	at, err := fsys.Locate(on, path)
	switch {
	case err != nil && !fsys.BadPath(err):
		return nil, report.Failure("reach", path, err)
	case err != nil:
		return nil, refuse(fmt.Sprint("cannot be reached: ", report.Cause(err)), "check the path")
	case at.DanglingTarget() != "":
		return nil, refuse("is behind a link that points to nothing", "create what it points to, or remove the link")
	}
	return at, nil
}

// lockRetry is how often a waiting run tries the lock. A blocking call could not be cancelled.
const lockRetry = 20 * time.Millisecond

// claimRoot locates the directory that the plan starts from and, if it exists and may be
// written, waits for its turn on it.
func (r *Run) claimRoot(ctx context.Context, locate func() (*fsys.Location, error)) (err error) {
	into := r.job.into()
	for tries := 1; ; tries++ {
		r.root, err = locate()
		if err != nil || !r.root.Exists() || r.Policy.ReadOnly {
			return err
		}
		lock, err := r.job.FS.TryLock(r.root.Path)
		if err == nil {
			r.lock = lock
			return nil
		}
		if !errors.Is(err, fsys.ErrLocked) || r.Policy.NoWaiting {
			return report.Failure("lock", into, err)
		}
		if tries == 1 {
			r.warn(report.Warning{Kind: report.Waiting, Path: into, Message: fmt.Sprintf("waiting for another run on %s to finish", report.Quote(into))})
		}
		if err := work.Pause(ctx, lockRetry); err != nil {
			return err
		}
	}
}

// rootLabel returns what messages call the run's root.
func (r *Run) rootLabel() string {
	if r.root.Path == r.dest.Path {
		return r.job.into()
	}
	return filepath.Dir(r.job.into())
}

// createRoot makes the root and locks it, now that the plan has passed. It could not be
// locked before, so another run may have filled it meanwhile.
func (r *Run) createRoot(ctx context.Context) error {
	label, root := r.rootLabel(), r.root
	if r.Policy.NoRemovals {
		return report.Failure("write in", label, fs.ErrNotExist) // A quick pass cannot fill it.
	}
	made, err := fsys.MakeDirs(root, r.attributes().StartPerm(r.plan.Root), r.job.Fsync)
	if err != nil {
		return report.Failure("create", label, err)
	}
	if err := r.claimRoot(ctx, func() (*fsys.Location, error) { return r.job.locateAgain(made) }); err != nil {
		return err
	}
	locked := r.root
	// The plan's refs lead to this location, which now describes the directory that is there.
	*root = *made
	r.root = root
	var cursor fsys.Cursor
	defer cursor.Close()
	entries, err := cursor.List(r.plan.Root.Ref)
	if err != nil {
		return report.Failure("read", label, err)
	}
	if len(entries) > 0 || made.Volume.IDs.Replaced(made.Info.ID, locked.Info.ID) {
		return report.Refuse(report.ErrPlanOutdated, label,
			fmt.Sprintf("something else has created %s since the plan was made", report.Quote(label)), "plan again")
	}
	return nil
}

func (j *Job) locateAgain(at *fsys.Location) (*fsys.Location, error) {
	return locateDir(j.FS, at.Path, "the destination")
}

// removeMadeDirs removes a root that was missing, and the directories that were made above it, if they are empty.
func removeMadeDirs(missing *fsys.Location) {
	for at := missing; !at.Exists() && len(at.Ancestors) > 0; {
		parent, name := at.Parent()
		if dir, err := fsys.OpenToWrite(at.Writable(), parent.Path); err == nil {
			_ = dir.RemoveDir(name) // Whatever has appeared in it stays.
			fsys.CloseQuietly(dir)
		}
		at = parent
	}
}
