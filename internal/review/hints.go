package review

import (
	"cmp"
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file has the hints that are about neither a pattern's spelling nor a link.

func (r *review) hint(path, message string) {
	if r.Hints {
		r.log.Warn(report.Hint, path, message)
	}
}

func (r *review) hintAtStrip() {
	for _, root := range r.Sources.Roots {
		if root.File != "" && root.Strip > 0 {
			r.hint(root.Label, fmt.Sprintf("%s leaves nothing of %s, which is one file; for an archive's entries, add %s",
				r.terms.Spell(option.Strip), report.Quote(root.Label), r.terms.Spell(option.Unpack)))
		}
	}
}

// hintAtExcludedDeletion is for those who come from rsync, whose --exclude also protects.
func (r *review) hintAtExcludedDeletion() {
	if !r.Hints || r.Keep.Excluded || r.plan.Root.Below&plan.Delete == 0 {
		return
	}
	if path, why := r.findExcludedDeletion(r.plan.Root, r.Sources.Excluder(r.w, source.ToHint)); path != "" {
		r.hint(path, fmt.Sprintf("%s is excluded by %v, but that does not stop its deletion; %s or %s is what protects",
			report.Quote(path), why, r.terms.Spell(option.KeepExcluded), r.terms.Spell(option.Preserve)))
	}
}

// findExcludedDeletion returns the first deleted path that the sources exclude, or "".
func (r *review) findExcludedDeletion(dir *plan.Dir, excluder source.Excluder) (path string, why source.Exclusion) {
	for i := 0; i < len(dir.Nodes) && len(excluder) > 0 && path == ""; i++ {
		node := cmp.Or(dir.Nodes[i].Blocker(), &dir.Nodes[i])
		if !node.Involves(plan.Delete) {
			continue
		}
		why = excluder.Match(node.Name, node.Type == fsys.Directory)
		if why.Excludes() && node.Op == plan.Delete {
			return dir.Ref.PathOf(node.Name), why
		}
		if node.Dir != nil {
			path, why = r.findExcludedDeletion(node.Dir, excluder.Enter(r.w, node.Name))
		}
	}
	return path, why
}
