package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/userdirs"
	"github.com/treesync/treesync/internal/work"
)

// This file gives a run its folder in the trash, and has the trash pruned afterwards.

// locateTrash returns nil if the job has no trash that can be used. The destination may be nil.
func (j *Job) locateTrash(dest *fsys.Location) (*trash.Trash, error) {
	at, err := j.locateOwnDir(j.TrashDir, dest)
	if at == nil {
		return nil, err
	}
	return trash.New(at), nil
}

// findTrash decides whether a sync has a trash, given where that is, or nil if it cannot be used.
func (r *Run) findTrash(at *fsys.Location) {
	j := r.job
	r.usesTrash = j.TrashDir != "" && !j.NoTrash && j.BackupDir == ""
	if !r.usesTrash || at == nil {
		return
	}
	// A container's own files are thrown away or shipped, and an image must not keep what was deleted.
	if at.Volume.Overlay && r.dest.Volume.Overlay && userdirs.IsDefaultTrash(j.TrashDir) && !userdirs.HasTerminal() {
		r.usesTrash = false
		return
	}
	r.trash = trash.New(at)
}

// markForeign finds what the plan must save for good.
func (r *Run) markForeign(w *work.Worker) {
	if r.usesTrash {
		// Only a plan that is shown, or that may share a watcher's folder, depends on each mark.
		isExact := r.Policy.ReadOnly || r.Policy.Exact || r.Policy.Repeats
		r.plan.MarkForeign(w, r.session, isExact, r.need.In(r.trash))
	}
}

// checkRoom returns the refusal of a sync whose foreign files the trash cannot take, or nil.
func (r *Run) checkRoom() *report.Refusal {
	if r.need.Files() == 0 {
		return nil
	}
	if r.trash == nil {
		return r.nowhereToSave("is not a directory, or is the source or the destination")
	}
	if why := r.trash.WhyNoRoom(&r.need); why != "" {
		return r.cannotSave(report.ErrLimit, why, "")
	}
	return nil
}

func (r *Run) nowhereToSave(problem string) *report.Refusal {
	choose := "choose another Spec.TrashDir"
	if r.job.Terms == option.TermsFlags || r.job.Terms == option.TermsKeys {
		choose = "set TREESYNC_TRASH to another directory"
	}
	return r.cannotSave(report.ErrInvalidSpec,
		fmt.Sprintf("there is nowhere to put the trash: %s %s", report.Quote(r.job.TrashDir), problem), choose+", ")
}

// cannotSave words a refusal. The first advice is empty, or ends in a comma and a space.
func (r *Run) cannotSave(reason error, problem, firstAdvice string) *report.Refusal {
	terms := r.job.Terms
	if r.undo != nil {
		return report.Refuse(reason, r.job.into(), "an undo saves what it removes, and "+problem, "do without with "+terms.Spell(option.NoTrash))
	}
	var example string
	for dir, node := range r.plan.All() {
		if node.Foreign {
			example = dir.Ref.Label(node.Name)
			break
		}
	}
	which := "that may be the only copy"
	if r.hadRecord {
		which = "that treesync did not write"
	}
	return report.Refuse(reason, r.job.into(),
		fmt.Sprintf("this run would destroy %s %s, such as %s, and %s", report.Count(r.need.Files(), "file", "files"), which, report.Quote(example), problem),
		fmt.Sprintf("%ssave them with %s, or do without with %s", firstAdvice, terms.Spell(option.BackupDir), terms.Spell(option.NoTrash)))
}

// needsFolder reports whether the run is one that can be taken back.
func (r *Run) needsFolder() bool {
	return r.usesTrash && r.trash != nil && r.dest.Exists() && (r.undo != nil || r.plan.ChangesMoreThanTimes())
}

// openFolder returns nil if the run gets no folder. It is the last step that can refuse:
// only own copies may go unsaved.
func (r *Run) openFolder(ctx context.Context) (saver *trash.Saver, err error) {
	if !r.needsFolder() {
		return nil, nil
	}
	options := trash.Options{About: r.about(), Flush: r.job.Fsync, Series: r.job.series}
	if r.undo != nil {
		options.KeepsAll, options.KeepsEmpty = true, r.undo.IsWhole()
	}
	work.Run(ctx, 1, func(w *work.Worker) {
		saver, err = r.trash.Begin(w, r.plan, options)
		if disk.Full(err) && r.trash.MakeRoom(ctx, r.plan.Root, nil) {
			saver, err = r.trash.Begin(w, r.plan, options)
		}
	})
	if fsys.IsFault(err) {
		return nil, report.Failure("write in", r.job.TrashDir, err)
	}
	if err != nil && r.plannedSaves() > 0 {
		return nil, r.nowhereToSave("cannot be written: " + report.Cause(err).Error())
	}
	return saver, nil
}

// plannedSaves counts the files and links that the plan would save for good.
func (r *Run) plannedSaves() int {
	if r.undo != nil {
		return r.undo.Saves
	}
	return r.need.Files()
}

func (r *Run) about() trash.About {
	about := trash.About{
		Into: trash.NameOf(r.dest), IsArchive: r.dest.Path != r.root.Path,
		MountPoint: mountPointOf(r.root), Volume: r.dest.Volume.Identity,
	}
	if r.undo == nil {
		about.InnerMounts = slices.DeleteFunc(slices.Clone(r.mounts.inDest), func(path string) bool { return !r.writesOn(path) })
		for _, root := range r.sources.Roots {
			about.From = append(about.From, sourceName(root.At, root.Label))
		}
		return about
	}
	about.From, about.InnerMounts = r.undo.Folder.From, r.undo.Folder.InnerMounts
	// Taking an undo back does its sync once more, so the next undo takes that back.
	if r.undo.Folder.Undoes == "" {
		about.Undoes = r.undo.Folder.ID
	} else {
		about.Redoes = r.undo.Folder.ID
	}
	return about
}

func sourceName(at *fsys.Location, label string) string {
	if at.FS.Caps().Disk {
		return at.Path
	}
	return label
}

// closeFolder is called with the saver that openFolder returned.
func (r *Run) closeFolder(saver *trash.Saver) {
	j := r.job
	if saver != nil {
		r.runID, r.trashed = saver.Close()
	}
	if r.runID == "" && r.sources != nil && r.sources.Trash != nil && r.outcomes != nil && r.Result().Changed() {
		trash.New(r.sources.Trash).NoteUnsavedSync(trash.NameOf(r.dest))
	}
	if r.usesTrash && r.trash != nil {
		j.untidy.note(r.trash, trash.NameOf(r.dest), r.runID != "")
	}
	if r.Policy.Repeats && j.series == nil { // A watcher's first pass is a run by itself.
		j.series = &trash.Series{}
	}
}

// untidy is what a job's runs have left for Tidy.
type untidy struct {
	mu sync.Mutex
	// trash is nil if no run has used one since the last call.
	trash *trash.Trash
	// grown has the destination, if it has gained a folder.
	grown []string
}

func (u *untidy) note(in *trash.Trash, into string, hasGrown bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.trash = in
	if hasGrown {
		u.grown = []string{into}
	}
}

// Tidy prunes the trash, if the job has used it since the last call. It comes after the
// results have been reported and the commands have run, since it may take a while. It
// may run beside a pass, and stops soon after the context ends.
func (j *Job) Tidy(ctx context.Context) {
	u := &j.untidy
	u.mu.Lock()
	in, grown := u.trash, u.grown
	u.trash, u.grown = nil, nil
	u.mu.Unlock()
	if in == nil {
		return
	}
	in.Prune(ctx, grown...)
	if ctx.Err() != nil && len(grown) > 0 {
		u.note(in, grown[0], true)
	}
}
