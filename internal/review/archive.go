package review

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pack"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// ReviewArchive is Review for the entries of an archive, which messages call by the label.
// isWritten says that its file would be.
//
// It leaves out the checks on what else a directory holds, and on how much of it is lost:
// the old archive is one file, and is saved whole. It changes the entries only if Held is set.
func (r *Reviewer) ReviewArchive(w *work.Worker, entries *pack.Plan, label string, isWritten bool) Verdict {
	r.Copies = func(yield func(source.File) bool) {
		for change, file := range entries.Changes() {
			if change.Op != report.OpDelete && change.Type != report.TypeDir && !yield(file) {
				return
			}
		}
	}
	deletions, counts := deletionsOf(entries, label)
	if isWritten {
		deletions.Top.Op = plan.Update
	}
	log := r.Sources.Log
	one := &review{Reviewer: r, w: w, plan: deletions, log: log, terms: log.Terms, into: label}

	one.checkPatterns()
	holdsArchive := len(one.toHold) > 0 || !entries.LeaveOut(one.toLeaveOut)
	one.checkGitignoreAbove()
	one.checkGitGaps()
	one.checkOddNames()
	one.checkPlaceholders()
	one.checkDestVolume()
	one.hintAtStrip()
	if log.Failed() {
		return Verdict{}
	}
	one.checkSourceVolumes()
	one.checkNothingSelected(counts)
	one.checkMaxDelete(counts)
	if log.Refusal() == nil {
		one.checkEmpty(func() bool { return counts.present == 0 })
		one.hintAtLinksIn(entries)
	}
	return Verdict{IsLargeDeletion: counts.isLargeDeletion(0), HoldsArchive: holdsArchive}
}

// deletionsOf returns a plan that has only the deletions below the prefix, since that is
// where the sources land. The counts are of the whole archive.
func deletionsOf(entries *pack.Plan, label string) (*plan.Plan, fileCounts) {
	p := plan.New(entries.Archive, label)
	p.Unchanged = entries.Counts().Unchanged
	counts := fileCounts{present: entries.KeptFiles()}
	for change := range entries.Changes() {
		if change.Op != report.OpDelete {
			continue
		}
		counts.deletedEntries++
		if change.Type == report.TypeDir {
			continue
		}
		counts.deleted++
		counts.present++
		if below, isBelow := strings.CutPrefix(change.Path, entries.Prefix); isBelow {
			addDeletion(p.Root, pathtree.Split(below))
		}
	}
	return p, counts
}

// addDeletion is called with the names of one file after another, in path order.
func addDeletion(dir *plan.Dir, names []string) {
	for _, name := range names[:len(names)-1] {
		dir.Below |= plan.Delete
		last := len(dir.Nodes) - 1
		if last < 0 || dir.Nodes[last].Name != name || dir.Nodes[last].Dir == nil {
			dir.Nodes = append(dir.Nodes, plan.Node{Name: name, Type: fsys.Directory, Dir: &plan.Dir{Ref: dir.Ref.Child(name)}})
			last++
		}
		dir = dir.Nodes[last].Dir
	}
	dir.Add(plan.Node{Name: names[len(names)-1], Type: fsys.File, Op: plan.Delete})
}

// hintAtLinksIn is hintAtLinks for an archive's new and changed links.
func (r *review) hintAtLinksIn(entries *pack.Plan) {
	if !r.Hints {
		return
	}
	for change, file := range entries.Changes() {
		if change.Type != report.TypeSymlink || change.Op == report.OpDelete {
			continue
		}
		text, err := file.ReadLink(r.w)
		if err == nil && !filepath.IsAbs(text) && !mayLeadSomewhere(entries, path.Join(path.Dir(change.Path), filepath.ToSlash(text))) {
			r.hintAtDanglingLink(file)
		}
	}
}

// mayLeadSomewhere reports whether an archive has an entry at a path, or a link on the way to it.
func mayLeadSomewhere(entries *pack.Plan, target string) bool {
	for at := target; at != "."; at = path.Dir(at) {
		if found, _, isGiven := entries.Find(at); isGiven {
			return at == target || found.Type == report.TypeSymlink
		}
	}
	return target == "."
}
