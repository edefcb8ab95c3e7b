// Package review judges a finished plan. It refuses one that deletes too much, notes
// the likely mistakes, which can be overruled, and gives hints for what loses nothing.
package review

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// maxNoted bounds the kept entries, and the links, that are held for a later look.
const maxNoted = 10_000

type Reviewer struct {
	Sources *source.Tree
	Keep    plan.KeepRules
	Guards  Guards
	History History
	// Into and BackupDir are as the user gave them, without the spec's Dir.
	Into, BackupDir string
	Variables       []string
	// Force says that likely mistakes do not matter, and Hints that hints do.
	Force, Hints bool

	mu    sync.Mutex
	kept  []string
	links []wantedLink
}

type Guards struct {
	AllowEmpty bool
	// MaxDelete is nil if there is no limit.
	MaxDelete *int
}

type History struct {
	// IsReversed says that this sync has no record, and the opposite one has.
	IsReversed bool
	// LostVolume, unless empty, is where the destination's volume was mounted, and is no longer.
	LostVolume string
}

type review struct {
	*Reviewer
	w     *work.Worker
	plan  *plan.Plan
	log   *report.Log
	terms option.Terms
	into  string
}

func (r *Reviewer) NoteKept(dir *fsys.DirRef, name string) {
	if r.Keep.PreserveExclude.Empty() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.kept) < maxNoted {
		r.kept = append(r.kept, dir.PathOf(name))
	}
}

// Review judges a plan. Of one with a scope it judges only the copies.
func (r *Reviewer) Review(w *work.Worker, p *plan.Plan) {
	log := r.Sources.Log
	if log.Refusal() != nil {
		return // The plan is incomplete.
	}
	one := &review{Reviewer: r, w: w, plan: p, log: log, terms: log.Terms, into: p.Root.Ref.Label("")}
	one.run()
}

func (r *review) run() {
	isWhole := r.Sources.Scope == nil
	// After a failure nothing is deleted, and a source may hold more than was seen.
	isComplete := isWhole && !r.log.Failed()
	var deleted deletions
	if isComplete {
		deleted = r.deletions()
		r.limitDeletions(deleted.entries)
	}
	if r.Force && !r.Hints {
		return
	}
	r.checkPatterns()
	r.checkGitignoreAbove()
	checkGitGaps(r.w, r.Sources, r.plan)
	if !isWhole {
		return
	}
	r.checkPaths()
	r.checkTokens()
	r.checkDirection(deleted)
	r.hintAtStrip()
	if !isComplete || r.log.Refusal() != nil {
		return
	}
	r.checkDeletions(deleted)
	r.checkSelection()
	if r.Hints {
		r.hintAtLinks()
		r.hintAtExcludedDeletion()
	}
}

func (r *review) hint(path, message string) {
	if r.Hints {
		r.log.Warn(report.Hint, path, message)
	}
}

// copiesFrom yields the paths in a source of the files and links that the plan copies.
func (r *review) copiesFrom(root *source.Root) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, node := range r.plan.All() {
			isCopy := node.Op&(plan.Create|plan.Update|plan.Metadata) != 0 && node.Dir == nil
			if isCopy && node.File().IsFrom(root) && !yield(node.File().SourcePath()) {
				return
			}
		}
	}
}

// deletionsIn yields the paths that the plan deletes, from a directory of the destination on.
func (r *review) deletionsIn(top string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir, node := range r.plan.All() {
			if node.Op != plan.Delete {
				continue
			}
			if below, isInside := pathtree.Cut(dir.Ref.PathOf(node.Name), top); isInside && below != "" && !yield(below) {
				return
			}
		}
	}
}

func (r *review) isDeleted(path string) bool { return deletes(r.plan, path) }

func deletes(p *plan.Plan, path string) bool {
	node := &plan.Node{Dir: p.Root}
	for _, name := range pathtree.Split(path) {
		node = find(node.Dir, name)
		if node == nil {
			return false
		}
		node = cmp.Or(node.Blocker(), node)
	}
	return node.Op == plan.Delete
}

func find(dir *plan.Dir, name string) *plan.Node {
	if dir == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(dir.Nodes, name, func(node plan.Node, name string) int { return strings.Compare(node.Name, name) })
	if !found {
		return nil
	}
	return &dir.Nodes[i]
}

// hintAtExcludedDeletion is for those who come from rsync, whose --exclude also protects.
func (r *review) hintAtExcludedDeletion() {
	if r.Keep.Excluded || r.plan.Root.Below&plan.Delete == 0 {
		return
	}
	if path, why := r.findExcludedDeletion(r.plan.Root, r.Sources.Excluder(r.w, source.ToHint)); path != "" {
		r.hint(path, fmt.Sprintf("%s is excluded by %v, but that does not stop its deletion; %s or %s is what protects",
			report.Quote(path), why, r.terms.Spell(option.KeepExcluded), r.terms.Spell(option.Preserve)))
	}
}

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
