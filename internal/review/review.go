// Package review judges a finished plan. It refuses one that deletes too much, notes
// the likely mistakes, which can be allowed by name, and gives hints for what loses nothing.
package review

import (
	"iter"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/spec"
	"github.com/treesync/treesync/internal/work"
)

// maxNoted bounds the kept entries, and the links, that are stored for the hints.
const maxNoted = 10_000

// Reviewer judges the plan of one run. What it finds goes to the log of the sources.
type Reviewer struct {
	Spec    *spec.Spec
	Sources *source.Tree
	Keep    plan.KeepRules
	// Chmod is Spec.Chmod, parsed.
	Chmod   option.ModeChanges
	History History
	// Record tells own copies from foreign files, and knows which patterns have matched.
	Record *record.Session
	// Remembers says that a later run will see what is added to Record.
	Remembers bool
	// Hints says that someone reads them.
	Hints bool
	// Watching says that the run is a watcher's pass, whose sources may fill later.
	Watching bool
	// JustCopied is how many files of the destination Verdict.IsLargeDeletion does not count.
	JustCopied int
	// Held, unless nil, turns near misses into warnings, and takes their files out of the plan.
	Held *Held

	// Copies, unless nil, yields the files that are written, where the plan has no node for them.
	Copies iter.Seq[source.File]

	// mu guards what the planner's workers note.
	mu    sync.Mutex
	kept  []string
	links []wantedLink
}

// Verdict is what a review finds besides refusals and warnings.
type Verdict struct {
	// IsLargeDeletion says that the plan deletes 10 or more files, and over half of
	// those that are not preserved. A build may be about to write them again.
	IsLargeDeletion bool
	// HoldsArchive says that a near miss concerns entries which the archive has already,
	// so that all of it must stay as it is.
	HoldsArchive bool
}

// review is a Reviewer at work on its plan.
type review struct {
	*Reviewer
	w     *work.Worker
	plan  *plan.Plan
	log   *report.Log
	terms option.Terms
	// into is the destination as messages name it.
	into string
	// toHold has the nodes that a near miss takes out of the plan, and toLeaveOut the files that it keeps out of an archive.
	toHold     map[*plan.Node]bool
	toLeaveOut map[source.File]bool
}

// NoteKept is for plan.Options.OnKept. It is safe for concurrent use.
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

// Review judges a plan. It changes the plan only if Held is set.
func (r *Reviewer) Review(w *work.Worker, p *plan.Plan) Verdict {
	log := r.Sources.Log
	if log.Refusal() != nil {
		return Verdict{} // The plan is incomplete.
	}
	one := &review{Reviewer: r, w: w, plan: p, log: log, terms: log.Terms, into: p.Root.Ref.Label("")}
	return one.run()
}

func (r *review) run() Verdict {
	r.checkPatterns()
	r.checkGitignoreAbove()
	r.checkGitGaps()
	r.checkOddNames()
	r.checkPlaceholders()
	r.checkPrivateEntries()
	r.checkDirection()
	r.checkDestVolume()
	r.hintAtStrip()
	if r.log.Failed() {
		return Verdict{} // Nothing will be deleted, and a source may hold more than was seen.
	}

	counts := r.countFiles()
	r.checkSourceVolumes()
	r.checkNothingSelected(counts)
	r.checkMaxDelete(counts)
	if r.log.Refusal() == nil {
		r.checkDeletions(counts)
		r.checkEmpty(r.destTop().isEmpty)
		r.hintAtLinks()
		r.hintAtExcludedDeletion()
	}
	return Verdict{IsLargeDeletion: counts.isLargeDeletion(r.JustCopied)}
}

// dest returns the destination, which may be an archive, and may be missing.
func (r *review) dest() *fsys.Location { return r.plan.Root.Ref.At }

// allows reports whether the user means a likely mistake, so that no time need be spent on finding it.
func (r *review) allows(name option.Mistake) bool { return r.log.Allowed.Has(name) }
