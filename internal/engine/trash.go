package engine

import (
	"context"
	"fmt"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// This file gives a run its folder in the trash.

func (j *Job) usesTrash() bool { return j.TrashDir != "" && !j.NoTrash && j.BackupDir == "" }

// checkTrash refuses a plan whose foreign entries the trash cannot take.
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
