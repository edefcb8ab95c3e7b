package engine

import (
	"context"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// apply has the plan carried out. It returns an error only if it could not begin. Other failures are in the log.
func (r *Run) apply(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	saver, err := r.openFolder(ctx)
	if err != nil {
		return err
	}
	defer r.closeFolder(saver)
	missingRoot := *r.root
	makesRoot := r.plan.Top.Op == plan.Create
	if makesRoot && r.job.AllOrNothing && r.log.Failed() {
		return r.log.Err()
	}
	if makesRoot {
		if err := r.createRoot(ctx); err != nil {
			return err
		}
	}
	options := r.applyOptions(ctx, saver)
	r.beforeChanges(recordKey(r.dest))
	if r.others != nil {
		r.others.NoteCopies(r.plan)
	}
	stopTicking := r.progress.tick()
	defer stopTicking()
	r.outcomes = apply.Run(ctx, r.plan, options)
	r.backup = options.Backup.Folder()
	if makesRoot && (r.outcomes.IsTakenBack() || (r.archive != nil && !r.archive.takesEffect())) {
		removeMadeDirs(&missingRoot)
	}
	r.afterChanges()
	return nil
}

// attributes returns the modes and the owner for what the plan writes. An archive's are for its entries alone.
func (r *Run) attributes() *plan.Attributes {
	if r.archive != nil {
		return &plan.Attributes{}
	}
	return &r.job.Attributes
}

func (r *Run) applyOptions(ctx context.Context, saver *trash.Saver) apply.Options {
	j := r.job
	options := apply.Options{
		Spec:             &j.Spec,
		Attributes:       *r.attributes(),
		Workers:          r.Jobs,
		Exact:            r.Policy.Exact,
		PostponeUnsteady: r.Policy.Repeats,
		KeepsForeign:     r.usesTrash,
		Saver:            saver,
		Record:           r.session,
		Progress:         &r.progress.applying,
		Log:              r.log,
	}
	if r.archive != nil {
		// The progress is that of the entries, and not of the one file.
		options.OnBuilt, options.Progress = r.archive.rememberNew, &plan.Progress{}
	}
	if r.usesTrash {
		options.Trash = r.trash
	}
	if r.others != nil {
		options.UnlessNeeded = r.others.UnlessNeeded
	}
	if r.sources == nil {
		return options
	}
	options.BeforeDeleting = func() {
		if work.Pause(ctx, r.Policy.DeleteDelay) == nil {
			r.sources.CheckPresent()
		}
	}
	if r.sources.Backup != nil {
		options.Backup = trash.NewBackup(r.dest, r.sources.Backup, j.Path(j.BackupDir), j.Fsync)
	}
	return options
}
