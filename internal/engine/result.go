package engine

import (
	"iter"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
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
	if r.archive != nil {
		return r.archive.changes
	}
	return func(yield func(report.Change, source.File) bool) {
		for made := range r.effective() {
			dir, node := made.Dir, made.Node
			details := r.differences[node]
			change := report.Change{
				Op: reportedOps[made.Op], Path: dir.Ref.PathOf(node.Name), Type: report.EntryType(node.Type.String()), TimeOnly: made.TimeOnly,
				Diff: details.text, OldMode: details.oldMode, NewMode: details.newMode,
			}
			if !yield(change, node.File()) {
				return
			}
		}
	}
}

// Result counts the changes that Changes yields.
func (r *Run) Result() report.Result {
	result := report.Result{
		Unchanged: r.plan.Unchanged,
		Preserved: r.plan.Preserved,
		Postponed: r.plan.Postponed,
		Errors:    len(r.log.Failures()),
		Backup:    r.backup,
		Run:       r.runID,
		Trashed:   r.trashed,
		DryRun:    r.Policy.ReadOnly,
		Partial:   r.Policy.NoRemovals,
	}
	if r.outcomes != nil {
		result.Unchanged += r.outcomes.Unchanged()
		result.Postponed += r.outcomes.Postponed()
	} else if r.usesTrash && !r.log.Failed() {
		result.Trashed = r.plannedSaves()
	}
	if r.archive != nil {
		r.archive.count(&result)
	} else {
		r.countChanges(&result)
	}
	if result.Trashed > 0 {
		result.TrashedFrom = r.job.into()
		result.KnownForeign = r.hadRecord && r.undo == nil
	}
	if r.undo != nil {
		result.Undone = new(r.undo.Folder.Describe())
	}
	return result
}

func (r *Run) countChanges(result *report.Result) {
	if r.plan.Top.Op != 0 && (r.outcomes == nil || r.isDone(&r.plan.Top)) {
		report.MarkChanged(result)
	}
	for change := range r.effective() {
		count(result, change.Outcome)
	}
}

func count(result *report.Result, change apply.Outcome) {
	switch change.Op {
	case plan.Create:
		result.Created++
	case plan.Update:
		result.Updated++
	case plan.Metadata:
		result.Metadata++
	case plan.Delete:
		result.Deleted++
	}
	if change.Moved && change.Op == plan.Create {
		result.Moved++
	}
	if !change.TimeOnly {
		report.MarkChanged(result)
	}
	result.Bytes += change.Size
}

// isDone reports whether the plan has been applied, and a node's change was made.
func (r *Run) isDone(node *plan.Node) bool { return r.outcomes != nil && r.outcomes.Of(node).Op != 0 }

// nodeChange is a node, and what was done for it or would be.
type nodeChange struct {
	plan.Place
	apply.Outcome
}

// effective yields, in path order, the visible changes that were made or, until the plan is applied, would be.
func (r *Run) effective() iter.Seq[nodeChange] {
	return func(yield func(nodeChange) bool) {
		outcomeOf := r.expectedOutcomes()
		for dir, node := range r.plan.All() {
			outcome := outcomeOf(dir, node)
			if outcome.Op&plan.Visible != 0 && !yield(nodeChange{plan.Place{Dir: dir, Node: node}, outcome}) {
				return
			}
		}
	}
}

// expectedOutcomes returns a function that is asked about each node, in path order.
func (r *Run) expectedOutcomes() func(*plan.Dir, *plan.Node) apply.Outcome {
	if r.outcomes != nil {
		return func(_ *plan.Dir, node *plan.Node) apply.Outcome { return r.outcomes.Of(node) }
	}
	hasFailed := r.log.Failed()
	// withheld holds the new directories that the failure would keep from appearing.
	withheld := map[*plan.Dir]bool{}
	return func(dir *plan.Dir, node *plan.Node) apply.Outcome {
		needsDeletion := node.Op == plan.Delete || node.Blocker() != nil || withheld[dir]
		if !hasFailed || (!needsDeletion && !r.job.AllOrNothing) {
			return apply.Outcome{Op: node.Op, TimeOnly: node.TimeOnly, Moved: node.Moved, Size: node.Size}
		}
		if node.Op == plan.Create && node.Dir != nil {
			withheld[node.Dir] = true
		}
		return apply.Outcome{}
	}
}
