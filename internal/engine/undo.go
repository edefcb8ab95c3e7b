package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/undo"
	"github.com/treesync/treesync/internal/work"
)

// An undo is a run like any other, with the lock, the record and a folder in the trash.
// Only its plan comes from elsewhere.

// Undo takes back the run with an ID or, if that is empty, the destination's latest sync
// that has not been taken back. With an ID, the job's Into may be empty. The job needs no sources.
func (j *Job) Undo(ctx context.Context, id string) (report.Result, error) {
	request := j.Request()
	r := j.newRun(request)
	defer r.Close()
	if err := r.prepareUndo(ctx, id); err != nil {
		return notStarted(request, err), err
	}
	return r.Finish(ctx)
}

func (r *Run) prepareUndo(ctx context.Context, id string) error {
	j := r.job
	if err := j.findDestOfRun(id); err != nil {
		return err
	}
	folder, later, err := r.claimRun(ctx, id)
	if err != nil {
		return err
	}
	r.openRecord()
	rules, err := j.KeepRules(r.root)
	if err != nil {
		return err
	}
	options := undo.Options{
		Folder: folder, Root: r.root, Label: r.rootLabel(), Protected: rules.Protected, Record: r.session, Log: r.log,
		FollowsUndo: isUndo(folder) || slices.ContainsFunc(later, isUndo),
	}
	if r.usesTrash {
		options.Trash = r.trash
	}
	work.Run(ctx, 1, func(w *work.Worker) { r.undo, err = undo.Make(w, options) })
	if err != nil {
		return err
	}
	r.plan = r.undo.Plan
	r.plan.Seal()
	return ctx.Err()
}

func isUndo(run *trash.Folder) bool { return run.Undoes != "" || run.Redoes != "" }

// findDestOfRun fills in the job's Into, if the user has only named a run.
func (j *Job) findDestOfRun(id string) error {
	if j.Into != "" {
		return nil
	}
	in, err := j.locateTrash(nil)
	if err != nil {
		return err
	}
	if in != nil {
		for _, folder := range in.AllRuns() {
			if folder.ID == id {
				j.Into = folder.Into
				return nil
			}
		}
	}
	return report.Refuse(report.ErrSourceMissing, j.TrashDir,
		fmt.Sprintf("the trash %s holds no run %q", report.Quote(j.TrashDir), id), "check the ID; a run is kept for 14 days")
}

// claimRun chooses the run to take back, and locks its destination and its folder. It also
// returns the destination's later runs. The choice is made again under the lock, since
// the run that held that may have been a later one.
func (r *Run) claimRun(ctx context.Context, id string) (chosen *trash.Folder, later []*trash.Folder, err error) {
	choose := func() (*fsys.Location, error) {
		r.dest, err = fsys.Locate(r.job.FS, r.job.into())
		if err != nil {
			return nil, report.Failure("reach", r.job.into(), err)
		}
		if r.trash, err = r.job.locateTrash(r.dest); err != nil {
			return nil, err
		}
		if chosen, later, err = r.chooseRun(id); err != nil {
			return nil, err
		}
		if chosen.IsArchive {
			parent, _ := r.dest.Parent()
			return parent, nil
		}
		return locateDir(r.job.FS, r.job.into(), "the destination")
	}
	if err := r.claimRoot(ctx, choose); err != nil {
		return nil, nil, err
	}
	if r.root, err = choose(); err != nil {
		return nil, nil, err
	}
	r.usesTrash = !r.job.NoTrash
	return chosen, later, r.lockFolder(ctx, chosen)
}

// lockFolder waits for a pruning that is at work in the folder.
func (r *Run) lockFolder(ctx context.Context, folder *trash.Folder) error {
	for !r.Policy.ReadOnly {
		lock, err := folder.Lock()
		if err == nil {
			r.folderLock = lock
			return nil
		}
		if !errors.Is(err, fsys.ErrLocked) {
			return report.Failure("lock", folder.Path, err)
		}
		if err := work.Pause(ctx, lockRetry); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) chooseRun(id string) (chosen *trash.Folder, later []*trash.Folder, err error) {
	var runs []*trash.Folder
	if r.trash != nil {
		runs = r.trash.Runs(trash.NameOf(r.dest))
	}
	isWanted := func(f *trash.Folder) bool { return f.ID == id || (id == "" && f.Undoes == "") }
	// Of two drives that take turns at one mount point, each has its own runs.
	i := slices.IndexFunc(runs, func(f *trash.Folder) bool {
		return isWanted(f) && (f.Volume == 0 || f.Volume == r.dest.Volume.Identity)
	})
	isOnThisVolume := i >= 0
	if !isOnThisVolume {
		i = slices.IndexFunc(runs, isWanted)
	}
	if i < 0 {
		return nil, nil, r.nothingToUndo(id)
	}
	if refusal := r.checkMounted(runs[i]); refusal != nil {
		return nil, nil, refusal
	}
	if id == "" {
		if refusal := r.checkIsLatest(runs[i], isOnThisVolume); refusal != nil {
			return nil, nil, refusal
		}
	}
	return runs[i], runs[:i], nil
}

// checkMounted refuses if a volume on which a run made changes is not there.
func (r *Run) checkMounted(run *trash.Folder) *report.Refusal {
	if r.job.Allowed().Has(option.Unmounted) {
		return nil
	}
	for _, mountPoint := range append([]string{run.MountPoint}, run.InnerMounts...) {
		if mountPoint != "" && !isMounted(r.job.FS, mountPoint) {
			return &report.Refusal{
				Reason: report.ErrLikelyMistake, Path: r.job.into(), Allow: option.Unmounted,
				Cause:  fmt.Sprintf("the run wrote on a volume mounted at %s, and nothing is mounted there now", report.Quote(mountPoint)),
				Advice: "mount it or, to put the files into the bare directory, use " + r.job.Terms.Allowing(option.Unmounted),
			}
		}
	}
	return nil
}

// checkIsLatest refuses a run that the user has not named, unless it is what left the destination as it is.
func (r *Run) checkIsLatest(run *trash.Folder, isOnThisVolume bool) *report.Refusal {
	into := r.job.into()
	byID := r.job.Terms.Set(option.RunID, run.ID)
	if !isOnThisVolume && !r.job.Allowed().Has(option.Unmounted) {
		return report.Refuse(report.ErrSourceMissing, into,
			fmt.Sprintf("the runs into %s were made on another volume than the one that is there now", report.Quote(into)),
			"mount that one or, to go ahead here, use "+byID)
	}
	if when, hasFollowed := run.UnsavedSyncSince(); hasFollowed {
		return report.Refuse(report.ErrSourceMissing, into,
			fmt.Sprintf("the trash has no folder for the sync of %s into %s, so it cannot be taken back", when.Format(time.DateTime), report.Quote(into)),
			"to take back an earlier one all the same, use "+byID)
	}
	return nil
}

func (r *Run) nothingToUndo(id string) *report.Refusal {
	what := "no run to take back"
	if id != "" {
		what = fmt.Sprintf("no run %q", id)
	}
	into := r.job.into()
	if r.job.TrashDir == "" {
		return report.Refuse(report.ErrSourceMissing, into, "the trash is turned off, so there is "+what, "")
	}
	return report.Refuse(report.ErrSourceMissing, into,
		fmt.Sprintf("the trash %s holds %s for %s", report.Quote(r.job.TrashDir), what, report.Quote(into)),
		"a run is kept for 14 days at most, unless it created its destination or changed only times")
}

// finishUndo follows the application of an undo's plan.
func (r *Run) finishUndo(ctx context.Context) {
	r.undo.ReportProblems()
	if !r.undo.IsWhole() {
		r.nameEarlierRun()
	}
	if r.outcomes == nil {
		return
	}
	isComplete := ctx.Err() == nil && !r.log.Failed()
	work.Run(context.WithoutCancel(ctx), r.Jobs, func(w *work.Worker) {
		r.undo.Finish(w, r.isDone, isComplete)
	})
}

// nameEarlierRun says how to get past a run that cannot be wholly taken back.
func (r *Run) nameEarlierRun() {
	runs := r.trash.Runs(trash.NameOf(r.dest))
	stuck := slices.IndexFunc(runs, func(f *trash.Folder) bool { return f.ID == r.undo.Folder.ID })
	for _, earlier := range runs[stuck+1:] {
		if earlier.Undoes == "" {
			r.log.Warn(report.Note, "", "this run stays the one to take back; to go further back, use "+r.job.Terms.Set(option.RunID, earlier.ID))
			return
		}
	}
}
