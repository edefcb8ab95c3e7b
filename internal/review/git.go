package review

import (
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file finds the gaps of a Git checkout: what the repository has, and the disk lacks.

func checkGitGaps(w *work.Worker, sources *source.Tree, p *plan.Plan) {
	if !sources.Git {
		return
	}
	for _, root := range sources.Roots {
		checkSubmodules(w, sources.Log, root)
		checkSparseCheckout(w, sources.Log, root, p)
	}
	for _, node := range p.All() {
		isCopied := node.Op&(plan.Create|plan.Update) != 0 && node.Type == fsys.File
		if isCopied && node.File().IsLFSPointer(w) {
			label := node.File().Label()
			sources.Log.Mistake(option.GitGap, label, report.Quote(label)+" is a Git LFS pointer, and not the file that it stands for",
				"run git lfs pull in its repository, or exclude it")
			return
		}
	}
}

func checkSubmodules(w *work.Worker, log *report.Log, root *source.Root) {
	for _, path := range root.Unfetched {
		if root.WouldSelect(&w.Source, path, fsys.Directory) {
			label := root.Filters.Ref.Label(path)
			log.Mistake(option.GitGap, label, fmt.Sprintf("the submodule %s has not been fetched, so its files would be missing", report.Quote(label)),
				"run git submodule update --init --recursive in its repository, or exclude it")
		}
	}
}

func checkSparseCheckout(w *work.Worker, log *report.Log, root *source.Root, p *plan.Plan) {
	for _, path := range root.Sparse {
		target, lands := root.Target(path, false)
		if lands && deletes(p, target) && root.WouldSelect(&w.Source, path, fsys.File) {
			label := root.Filters.Ref.Label(path)
			log.Mistake(option.GitGap, label, fmt.Sprintf("%s is outside the sparse checkout, so its copy would be deleted", report.Quote(label)),
				"check it out with git sparse-checkout add, or else preserve the copy or exclude the file")
			return
		}
	}
}
