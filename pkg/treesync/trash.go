package treesync

import (
	"context"

	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/userdirs"
)

// UserDirs returns the cache and the trash that the command uses, for Spec.CacheDir and
// Spec.TrashDir. A program that sets both has the command's speed and safety, and
// "treesync undo" can take its syncs back.
//
// $TREESYNC_CACHE and $TREESYNC_TRASH choose them, and "off" in either gives "".
func UserDirs() (cacheDir, trashDir string) { return userdirs.Cache(), userdirs.Trash() }

// Undo takes back the latest sync into a destination that has not been taken back, so a
// second call goes further back. It puts back files, links, directories and modes, and
// removes what the sync created, unless that has changed since. All that it removes is
// saved in turn. Result.Undone says which sync that was.
//
// Its errors are those of [Sync]. If there is nothing to undo, it is refused with
// [ErrSourceMissing]. If some of the sync's own copies were not kept, it puts back the rest,
// removes nothing, and returns a [*FailureError]. After a failure it can be called again.
func Undo(ctx context.Context, trashDir, into string) (Result, error) {
	return UndoSpec(ctx, Spec{TrashDir: trashDir, Into: into})
}

// UndoSpec is [Undo] with options. Of the spec it reads Into, Dir, Filesystem (which must
// be the disk), TrashDir, NoTrash, DryRun, Allow, Jobs, Terms and the three callbacks.
// With the sync's CacheDir, the copies that come back count as own copies again.
func UndoSpec(ctx context.Context, spec Spec) (Result, error) { return UndoRun(ctx, spec, "") }

// UndoRun is [UndoSpec] for the run with an ID, as Result.Run and [ListTrash] give it. That
// may be an undo. With an ID, Spec.Into may be empty.
func UndoRun(ctx context.Context, spec Spec, id string) (Result, error) {
	gate := &callback.Gate{}
	job, err := newCompiler(gate).compileUndo(spec, id)
	if err != nil {
		return Result{DryRun: spec.DryRun}, err
	}
	ctx, leave := gate.Enter(ctx)
	defer leave()
	defer job.Tidy(ctx)
	return job.Undo(ctx, id)
}

// TrashFolder is what the trash holds of one run. See [report.TrashFolder].
type TrashFolder = report.TrashFolder

// ListTrash returns the runs in a trash, the latest first: those into the destinations
// that are named, or else all.
func ListTrash(trashDir string, into ...string) []TrashFolder {
	_, folders := findRuns(trashDir, into)
	return describe(folders)
}

// EmptyTrash removes for good the runs that [ListTrash] would return, and returns those that
// it has removed. The error is a [*FailureError].
func EmptyTrash(trashDir string, into ...string) ([]TrashFolder, error) {
	in, folders := findRuns(trashDir, into)
	if in == nil {
		return nil, nil
	}
	removed, err := in.Empty(folders)
	return describe(removed), err
}

// findRuns returns a nil trash if there is none.
func findRuns(trashDir string, into []string) (in *trash.Trash, folders []*trash.Folder) {
	on := disk.New()
	at, err := fsys.Locate(on, trashDir)
	if err != nil || blank(trashDir) || at.Info.Type != fsys.Directory {
		return nil, nil
	}
	in = trash.New(at)
	if len(into) == 0 {
		return in, in.AllRuns()
	}
	for _, path := range into {
		if dest, err := fsys.Locate(on, path); err == nil && !blank(path) {
			folders = append(folders, in.Runs(trash.NameOf(dest))...)
		}
	}
	return in, folders
}

func describe(folders []*trash.Folder) (described []TrashFolder) {
	for _, folder := range folders {
		described = append(described, folder.Describe())
	}
	return described
}
