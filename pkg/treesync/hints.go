package treesync

import (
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
	r.hintAt("preserve", "keep", p.Slips)
	if !r.log.Failed() {
		r.hintAtExcludedDeletion(w, p)
	}
}

func (r *run) hintAt(role, verb string, slips []glob.Slip) {
	for _, slip := range slips {
		r.warn(report.Warning{Kind: report.Hint, Path: slip.Example, Message: fmt.Sprintf(
			"the %s pattern %q matches nothing; did you mean %q, which would %s %q?", role, slip.Pattern, slip.Variant, verb, slip.Example)})
	}
}

// hintAtExcludedDeletion is for those who come from rsync, whose --exclude also protects.
func (r *run) hintAtExcludedDeletion(w *work.Worker, p *plan.Plan) {
	excluders := map[*plan.Dir]func(string, bool) source.Exclusion{}
	for dir, node := range p.All() {
		if node.Op != plan.Delete {
			continue
		}
		excluder, known := excluders[dir]
		if !known {
			excluder = r.tree.Excluder(w, dir.Place)
			excluders[dir] = excluder
		}
		if excluder == nil {
			continue
		}
		if why := excluder(node.Name, node.Type == fsys.Directory); why.Excludes() {
			path := dir.Place.PathOf(node.Name)
			r.warn(report.Warning{Kind: report.Hint, Path: path, Message: fmt.Sprintf(
				"%q is excluded by %v, but that does not stop its deletion; --preserve is what protects", path, why)})
			return
		}
	}
}
