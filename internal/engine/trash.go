package engine

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// This file gives a run its folder in the trash, and takes a run back.

func (j *Job) usesTrash() bool { return j.TrashDir != "" && !j.NoTrash && j.BackupDir == "" }

func (r *Run) checkTrash() *report.Refusal {
	switch {
	case !r.job.usesTrash() || r.plan.ForeignFiles == 0:
		return nil
	case r.plan.ForeignBytes > trash.RunLimit:
		return r.cannotSave(report.ErrLimit, fmt.Sprintf("that is %d MiB, over the trash's limit of %d", r.plan.ForeignBytes>>20, trash.RunLimit>>20))
	case r.sources.Trash == nil:
		return r.cannotSave(report.ErrInvalidSpec, fmt.Sprintf("the trash %s is no directory of its own", report.Quote(r.job.TrashDir)))
	}
	return nil
}

func (r *Run) cannotSave(reason error, problem string) *report.Refusal {
	var example string
	for dir, node := range r.plan.All() {
		if node.Foreign {
			example = dir.Ref.Label(node.Name)
			break
		}
	}
	terms := r.job.Terms
	return report.Refuse(reason, r.job.into(),
		fmt.Sprintf("this run would destroy %s that treesync did not write, such as %s, and %s",
			report.Count(r.plan.ForeignFiles, "file", "files"), report.Quote(example), problem),
		fmt.Sprintf("save them with %s, or do without with %s", terms.Spell(option.BackupDir), terms.Spell(option.NoTrash)))
}

// openTrash returns nil if the run has no trash. It is the last step that can refuse.
func (r *Run) openTrash(ctx context.Context) (bin *trash.Bin, err error) {
	if !r.job.usesTrash() {
		return nil, nil
	}
	at := r.sources.Trash
	bin = trash.NewBin(at, r.sources.Dest, r.job.Fsync)
	if r.plan.ForeignFiles > 0 {
		work.Run(ctx, 1, func(w *work.Worker) { err = apply.OpenTrash(w, r.plan, bin) })
	}
	if err != nil {
		bin.Close()
		return nil, r.cannotSave(report.ErrInvalidSpec, fmt.Sprintf("the trash %s cannot be written: %v", report.Quote(at.Path), report.Cause(err)))
	}
	return bin, nil
}

func (r *Run) closeTrash(bin *trash.Bin) {
	if bin == nil {
		return
	}
	r.trashed = bin.Close()
	if r.sources.Trash != nil && (r.Scope == nil || r.trashed > 0) {
		trash.Prune(r.sources.Trash, r.trashed > 0)
	}
}

// An undo is a sync from a folder of the trash, so it has the lock, the plan and
// the trash of any other. It deletes only what the undone run created.

// Undo takes back the latest run that saved something from the destination. The
// job has one source, whose path it sets, and deletes nothing by its own rules.
func (j *Job) Undo(ctx context.Context) (report.Result, error) {
	request := j.Request()
	request.Hints, request.undo = false, &undoing{}
	defer request.undo.release()
	result, err := j.Sync(ctx, request)
	if err == nil && !result.DryRun {
		request.undo.folder.Remove()
	}
	return result, err
}

// undoing is the folder that a run puts back.
type undoing struct {
	folder trash.Folder
	// lock, unless nil, keeps other runs from pruning it.
	lock io.Closer
}

func (u *undoing) release() {
	if u.lock != nil {
		fsys.CloseQuietly(u.lock)
	}
}

// chooseFolder is called under the destination's lock, since a run that held it may have saved something.
func (r *Run) chooseFolder(dest *fsys.Location) error {
	j, u := r.job, r.undo
	found := false
	at := j.locateOwnDir(j.TrashDir, dest)
	if at != nil {
		u.folder, found = trash.Latest(at, dest)
	}
	if !found {
		return report.Refuse(report.ErrSourceMissing, j.into(),
			fmt.Sprintf("the trash %s holds nothing from %s", report.Quote(j.TrashDir), report.Quote(j.into())),
			"only files that treesync did not write are saved, for 14 days")
	}
	u.release()
	u.lock, _ = j.FS.TryLock(u.folder.Path)
	from := j.Sources.Sources[0]
	from.Path, from.Label = u.folder.FilesDir(), u.folder.FilesDir()
	return nil
}

// planUndo gives the run a record in which just the undone run's copies are our own.
// It returns the rule that picks out those that it created, and that have not changed.
func (r *Run) planUndo() func(*work.Worker, *plan.Dir, fsys.Entry) bool {
	volume := r.sources.Dest.Volume
	volume.Maps = fsys.MapsNone // The list has no checksums.
	copies, created := record.Load(nil), map[string]bool{}
	session := copies.Begin(volume)
	for _, entry := range r.undo.folder.Written() {
		dirPath, name := path.Split(entry.Path)
		dir := plan.Dir{Volume: volume}
		for _, step := range pathtree.Split(path.Clean(dirPath)) {
			dir.Key = dir.Key.Text(step)
		}
		copied := dir.Copy(name, &entry.Info)
		copied.Target = entry.Target
		session.Claim(copied, nil)
		created[entry.Path] = entry.Action == trash.Created
	}
	session.Commit(record.SawAll)
	r.session = copies.Begin(volume)

	return func(w *work.Worker, dir *plan.Dir, entry fsys.Entry) bool {
		if !created[dir.Ref.PathOf(entry.Name)] || entry.Type == fsys.Other {
			return false
		}
		info, err := w.Dest.Stat(dir.Ref, entry.Name)
		return err == nil && !dir.IsForeign(w, r.session, entry.Name, &info)
	}
}
