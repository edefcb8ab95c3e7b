package engine

import (
	"iter"
	"time"

	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// Changes yields, in path order, the changes that were made or, until the plan is applied, would be.
func (r *Run) Changes() iter.Seq[report.Change] {
	return func(yield func(report.Change) bool) {
		for change := range r.ChangesWithSources() {
			if !yield(change) {
				return
			}
		}
	}
}

var reportedOps = [...]report.Op{plan.Create: report.OpCreate, plan.Update: report.OpUpdate, plan.Metadata: report.OpMetadata, plan.Delete: report.OpDelete}

// ChangesWithSources is Changes, with the file or link of a source that each mirrors, if there is one.
func (r *Run) ChangesWithSources() iter.Seq2[report.Change, source.File] {
	return func(yield func(report.Change, source.File) bool) {
		for dir, node := range r.effective() {
			details := r.differences[node]
			change := report.Change{
				Op: reportedOps[node.Op], Path: dir.Ref.PathOf(node.Name), Type: report.EntryType(node.Type.String()), TimeOnly: node.TimeOnly,
				Diff: details.text, OldMode: details.oldMode, NewMode: details.newMode,
			}
			if !yield(change, node.File()) {
				return
			}
		}
	}
}

func (r *Run) Result() report.Result {
	result := report.Result{
		Unchanged: r.plan.Unchanged,
		Preserved: r.plan.Preserved,
		Postponed: r.plan.Postponed,
		Errors:    len(r.log.Failures()),
		Backup:    r.backup,
		Trashed:   r.trashed,
		DryRun:    r.Policy.ReadOnly,
		Partial:   r.Scope != nil,
	}
	if r.plan.Top.Op != 0 && (r.plan.Top.Done || !r.applied) {
		report.MarkChanged(&result)
	}
	counts := map[plan.Op]*int{
		plan.Create: &result.Created, plan.Update: &result.Updated, plan.Metadata: &result.Metadata, plan.Delete: &result.Deleted,
	}
	for _, node := range r.effective() {
		*counts[node.Op]++
		result.Bytes += node.Size
		if !node.TimeOnly {
			report.MarkChanged(&result)
		}
		if node.Foreign && !r.applied && r.job.usesTrash() {
			result.Trashed++
		}
	}
	if result.Trashed > 0 {
		result.TrashedFrom = r.job.into()
	}
	return result
}

func (r *Run) effective() iter.Seq2[*plan.Dir, *plan.Node] {
	return func(yield func(*plan.Dir, *plan.Node) bool) {
		failed := r.log.Failed()
		// withheld holds the new directories that a failure would keep from appearing.
		withheld := map[*plan.Dir]bool{}
		for dir, node := range r.plan.All() {
			takesEffect := node.Done
			if !r.applied {
				needsDeletion := node.Op == plan.Delete || node.Blocker() != nil || withheld[dir]
				takesEffect = !failed || !needsDeletion
				if !takesEffect && node.Op == plan.Create && node.Dir != nil {
					withheld[node.Dir] = true
				}
			}
			if takesEffect && node.Op&plan.Visible != 0 && !yield(dir, node) {
				return
			}
		}
	}
}

const progressInterval = 100 * time.Millisecond

// progress is the counters that the workers raise and a ticker reads.
type progress struct {
	// report is nil if nobody asks, and after the last report.
	report             func(report.Progress)
	planning, applying plan.Progress
	// totals is nil while planning.
	totals *report.Progress
	// elapsed leaves out the time for which a plan waited to be applied.
	elapsed time.Duration
}

func (p *progress) planned(made *plan.Plan) {
	if p.report != nil {
		entries, bytes := made.Count(plan.Visible)
		p.totals = &report.Progress{TotalFiles: int64(entries), TotalBytes: bytes}
	}
}

func (p *progress) snapshot(elapsed time.Duration) report.Progress {
	if p.totals == nil {
		return report.Progress{Planning: true, Files: p.planning.Entries.Load(), Bytes: p.planning.Bytes.Load(), Elapsed: elapsed}
	}
	now := *p.totals
	now.Files, now.Bytes, now.Elapsed = p.applying.Entries.Load(), p.applying.Bytes.Load(), elapsed
	now.TotalBytes = max(now.TotalBytes, now.Bytes) // A file may have grown.
	return now
}

func (p *progress) tick() (stop func()) {
	if p.report == nil {
		return func() {}
	}
	began := time.Now().Add(-p.elapsed)
	stopReports := work.Every(progressInterval, func() { p.report(p.snapshot(time.Since(began))) })
	return func() {
		stopReports()
		p.elapsed = time.Since(began)
	}
}

func (p *progress) end() {
	if p.report == nil {
		return
	}
	last := p.snapshot(p.elapsed)
	last.Done = true
	p.report(last)
	p.report = nil
}
