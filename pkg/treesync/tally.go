package treesync

import (
	"github.com/treesync/treesync/internal/plan"
)

// tally counts and reports the changes that were made or, in a dry run, would be.
func (r *run) tally(p *plan.Plan, result *Result) {
	result.Unchanged, result.Preserved = p.Unchanged, p.Preserved
	withheld := map[*plan.Dir]bool{} // In a dry run: new directories that a failure keeps from appearing.
	failed := r.log.Failed()
	for dir, node := range p.All() {
		made := node.Done
		if r.dryRun {
			made = !failed || node.Op != plan.Delete && node.Blocker() == nil && !withheld[dir]
			if !made && node.Op == plan.Create && node.Dir != nil {
				withheld[node.Dir] = true
			}
		}
		if !made || node.Op&plan.Visible == 0 {
			continue
		}
		op := result.count(node)
		if r.onChange != nil {
			notify(r.job, r.onChange, Change{Op: op, Path: dir.Ref.PathOf(node.Name), Type: EntryType(node.Type.String()), TimeOnly: node.TimeOnly})
		}
	}
}

func (r *Result) count(node *plan.Node) Op {
	r.changed = r.changed || !node.TimeOnly
	r.Bytes += node.Size
	switch node.Op {
	case plan.Create:
		r.Created++
		return OpCreate
	case plan.Update:
		r.Updated++
		return OpUpdate
	case plan.Metadata:
		r.Metadata++
		return OpMetadata
	}
	r.Deleted++
	return OpDelete
}
