package review

import (
	"fmt"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file finds what Git knows and the sync would get wrong: the gaps of a checkout, which
// the repository has and the disk lacks, and ignore rules that lie above a source.

func (r *review) checkGitGaps() {
	if !r.Sources.Git || r.allows(option.GitGap) {
		return
	}
	for _, root := range r.Sources.Roots {
		r.checkSubmodules(root)
		r.checkSparseCheckout(root)
	}
	r.checkLFSPointers()
}

func (r *review) checkLFSPointers() {
	for file, planned := range r.copies {
		writesBytes := planned.node == nil || (planned.node.Op != plan.Metadata && planned.node.Type == fsys.File)
		if writesBytes && file.IsLFSPointer(r.w) {
			label := file.Label()
			r.log.Mistake(option.GitGap, label, report.Quote(label)+" is a Git LFS pointer, and not the file that it stands for",
				"run git lfs pull in its repository, or exclude it")
			return
		}
	}
}

func (r *review) checkSubmodules(root *source.Root) {
	for _, path := range root.Unfetched {
		if root.WouldSelect(&r.w.Source, path, fsys.Directory) {
			label := root.Filters.Ref.Label(path)
			r.log.Mistake(option.GitGap, label, fmt.Sprintf("the submodule %s has not been fetched, so its files would be missing", report.Quote(label)),
				"run git submodule update --init --recursive in its repository, or exclude it")
		}
	}
}

func (r *review) checkSparseCheckout(root *source.Root) {
	for _, path := range root.Sparse {
		target, lands := root.Target(path, false)
		if lands && r.isDeleted(target) && root.WouldSelect(&r.w.Source, path, fsys.File) {
			label := root.Filters.Ref.Label(path)
			r.log.Mistake(option.GitGap, label, fmt.Sprintf("%s is outside the sparse checkout, so its copy would be deleted", report.Quote(label)),
				"check it out with git sparse-checkout add, or else preserve the copy or exclude the file")
			return
		}
	}
}

// checkGitignoreAbove looks for a copy that a .gitignore above the source would have left out.
func (r *review) checkGitignoreAbove() {
	if !r.Sources.Gitignore || r.Sources.Git || r.allows(option.IgnoreRules) {
		return
	}
	for _, root := range r.Sources.Roots {
		top := root.ExcluderWithRulesAbove(r.w)
		if len(top) == 0 {
			continue
		}
		excluderAt := alongPaths(top, func(e source.Excluder, name string) source.Excluder { return e.Enter(r.w, name) })
		for path := range r.copiesFrom(root) {
			excluder, name := excluderAt(path)
			if rule := excluder.Match(name, false).Rule; rule != nil && filepath.Base(rule.File) == source.GitignoreName {
				label := root.Filters.Ref.Label(path)
				r.log.Mistake(option.IgnoreRules, label,
					fmt.Sprintf("%s would be copied although Git ignores it by %v, which lies above the source", report.Quote(label), rule),
					fmt.Sprintf("use %s in place of %s", r.terms.Spell(option.Git), r.terms.Spell(option.Gitignore)))
				break
			}
		}
	}
}
