package treesync

import (
	"cmp"
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// giveHints points out the classic slips. They are given for a refused run too,
// where they often name the real cause.
func (r *run) giveHints(w *work.Worker, p *plan.Plan) {
	refusal := r.log.Refusal()
	if refusal != nil && refusal.Reason != ErrNothingSelected && refusal.Reason != ErrTooManyDeletions { //nolint:errorlint // These two are never wrapped.
		return
	}
	r.hintAt("include", "select", r.tree.IncludeSlips(w))
	r.hintAt("exclude", "exclude", r.tree.ExcludeSlips())
	r.hintAt("preserve", "keep", p.IncludeSlips)
	r.hintAt("preserve exclude", "delete", p.ExcludeSlips)
	if !r.log.Failed() {
		r.hintAtExcludedDeletion(w, p.Root, r.tree.Excluder(w))
	}
}

func (r *run) hintAt(role, verb string, slips []glob.Slip) {
	for _, slip := range slips {
		r.warn(report.Warning{Kind: report.Hint, Path: slip.Example, Message: fmt.Sprintf(
			"the %s pattern %q matches nothing; did you mean %q, which would %s %q?", role, slip.Pattern, slip.Variant, verb, slip.Example)})
	}
}

// hintAtExcludedDeletion is for those who come from rsync, whose --exclude also
// protects. It stops at the first, and reports whether there was one.
func (r *run) hintAtExcludedDeletion(w *work.Worker, dir *plan.Dir, excluder source.Excluder) bool {
	for i := 0; i < len(dir.Nodes) && len(excluder) > 0; i++ {
		node := cmp.Or(dir.Nodes[i].Blocker(), &dir.Nodes[i])
		if !node.Involves(plan.Delete) {
			continue
		}
		if why := excluder.Match(node.Name, node.Type == fsys.Directory); why.Excludes() && node.Op == plan.Delete {
			path := dir.Ref.PathOf(node.Name)
			r.warn(report.Warning{Kind: report.Hint, Path: path, Message: fmt.Sprintf(
				"%q is excluded by %v, but that does not stop its deletion; --preserve is what protects", path, why)})
			return true
		}
		if node.Dir != nil && r.hintAtExcludedDeletion(w, node.Dir, excluder.Enter(w, node.Name)) {
			return true
		}
	}
	return false
}
