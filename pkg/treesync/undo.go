package treesync

import (
	"context"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/trash"
)

// Undo takes back the latest sync that saved something from a destination in a
// trash. It puts that back, and removes what the sync created, unless it has changed.
// Whatever is in the way is saved in turn, so a second Undo would bring that back.
//
// Its errors are those of [Sync]. If there is nothing to undo, it is refused with [ErrSourceMissing].
func Undo(ctx context.Context, trashDir, into string) (Result, error) {
	return UndoSpec(ctx, Spec{TrashDir: trashDir, Into: into})
}

// UndoSpec is [Undo] with options. Of the spec it reads Into, Dir, Filesystem (which
// must be the disk), TrashDir, NoTrash, DryRun, Jobs, Terms and the three callbacks.
func UndoSpec(ctx context.Context, spec Spec) (Result, error) {
	c, err := compile(Spec{
		Into: spec.Into, Dir: spec.Dir, Filesystem: spec.Filesystem,
		TrashDir: spec.TrashDir, NoTrash: spec.NoTrash, DryRun: spec.DryRun, Jobs: spec.Jobs, Terms: spec.Terms,
		OnChange: spec.OnChange, OnWarning: spec.OnWarning, OnProgress: spec.OnProgress,

		From:            []Source{{Path: "."}}, // The engine chooses the folder.
		DefaultExcludes: DefaultExcludesNone,
		NoDelete:        true,
		Force:           true,
		Fsync:           true, // The folder, which has the only other copy, is removed next.
	})
	if err != nil {
		return Result{DryRun: spec.DryRun}, exported(err)
	}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	result, err := c.job.Undo(ctx)
	return c.conclude(ctx, result, err)
}

// TrashFolder is what one sync has saved in the trash.
type TrashFolder struct {
	// Path is the directory that holds the files, at their paths in the destination.
	Path string
	// Into is the absolute path of the destination, and Time is when the sync began to write.
	Into string
	Time time.Time
	// Files counts the files and links, and Bytes is their size.
	Files int
	Bytes int64
}

// ListTrash returns the folders of a trash, the latest first.
func ListTrash(trashDir string) (folders []TrashFolder) {
	at, err := fsys.Locate(disk.New(), trashDir)
	if err != nil {
		return nil
	}
	for _, folder := range trash.List(at) {
		folder.Path = folder.FilesDir()
		folders = append(folders, TrashFolder(folder))
	}
	return folders
}
