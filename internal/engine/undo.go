package engine

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// An undo is a sync from a folder of the trash, so it has the lock, the plan and
// the trash of any other. It deletes only what the undone run created.

// Undo takes back the latest run that saved something from the destination. The
// job has one source, whose path it sets, and deletes nothing by its own rules.
func (j *Job) Undo(ctx context.Context) (Result, error) {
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
		session.Claim(copied)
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
