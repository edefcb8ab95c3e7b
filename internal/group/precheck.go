package group

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file judges a task by its rules, before anything is written.

// precheck refuses if the task would delete the output, the backups or a required source
// of another. A task that reads what an earlier one has still to make may yet come to give
// such a source itself, so its caller can put that part off with skipSources.
func (g *Group) precheck(ctx context.Context, t *Task, skipSources bool) error {
	err := g.layout().check(ctx, t, skipSources)
	if err != nil && g.cached.mayBeOutdated {
		return g.freshLayout().check(ctx, t, skipSources)
	}
	return err
}

func (l *layout) check(ctx context.Context, t *Task, skipSources bool) error {
	ours := l.byTask[t]
	if ours.passedAt == l.generation {
		return nil
	}
	if refusal := l.refuseFeedback(ctx, ours); refusal != nil {
		return refusal
	}
	found, err := ours.findConflict(ctx, skipSources)
	if err != nil {
		return err
	}
	if found != nil {
		return found.refusal(t.Name)
	}
	if !skipSources {
		ours.passedAt = l.generation
	}
	return nil
}

// CheckOverlap refuses if one job would delete what another makes or needs. It changes nothing.
func CheckOverlap(ctx context.Context, job, otherJob *engine.Job) error {
	ours, other := &Task{Job: job}, &Task{Job: otherJob}
	found, err := newLayout([]*Task{ours, other}).byTask[ours].findConflict(ctx, false)
	if found == nil || err != nil {
		return err
	}
	lost := found.lost + " of the other sync"
	if found.lost == lostOutput {
		lost = fmt.Sprintf("what the other sync puts into %s", report.Quote(other.into()))
	}
	return report.Refuse(report.ErrOverlap, found.path, fmt.Sprintf("syncing into %s would delete %s", report.Quote(ours.into()), lost), found.advice)
}

// sampleBackup is a name that a folder of backups could have.
const sampleBackup = "2026-01-02_15-04-05"

// findConflict returns the first thing of another task that ours would delete, or nil.
func (d *destination) findConflict(ctx context.Context, skipSources bool) (*conflict, error) {
	if d.packs() {
		return d.sharedArchive(), nil
	}
	if !d.isShared() || d.Job.NoDelete {
		return nil, nil
	}
	dest := locateTarget(d.Job.FS, d.into()) // It may have been made since the layout.
	if dest == nil {
		return nil, nil
	}
	rules, err := d.Job.KeepRules(dest)
	if err != nil {
		return nil, err
	}
	check := &deletionCheck{destination: d, ours: d.output(ctx), rules: rules}
	if rules.Excluded {
		check.sources, err = d.Job.Open(ctx, &d.Job.Sources, source.Inputs{Dest: dest})
		if err != nil {
			return nil, ctx.Err() // What its excludes keep is not known yet. The run is still guarded.
		}
		defer check.sources.Close()
	}
	var found *conflict
	work.Run(ctx, 1, func(w *work.Worker) {
		check.worker = w
		found = check.outputAtRisk(ctx)
		if found == nil && d.backupsOf != nil && check.deletes(sampleBackup, fsys.Directory) {
			found = &conflict{other: d.backupsOf, lost: "the backups", advice: "sync into another directory"}
		}
		if found == nil && check.ours.complete && !skipSources {
			found = check.requirementAtRisk()
		}
	})
	return found, ctx.Err()
}

// sharedArchive returns a conflict if another task packs the same file.
func (d *destination) sharedArchive() *conflict {
	for _, other := range d.overlaps {
		if other.packs() && other.theirsInOurs == "" && other.oursInTheirs == "" {
			return &conflict{other: other.Task, lost: lostOutput, advice: "pack another file, or give one task the sources of both"}
		}
	}
	return nil
}

// deletionCheck tells what a task would delete, whether or not it is there yet.
type deletionCheck struct {
	*destination
	ours  *output
	rules plan.KeepRules
	// sources is nil unless the rules keep what is excluded.
	sources *source.Tree
	worker  *work.Worker
}

// outputAtRisk returns a conflict with the first task whose output would be deleted, or nil.
// Its advice covers all of that output.
func (c *deletionCheck) outputAtRisk(ctx context.Context) *conflict {
	for _, other := range c.overlaps {
		var atRisk claim
		patterns := map[string]bool{}
		for claimed := range other.claims(ctx) {
			if c.deletes(claimed.path, claimed.entryType) {
				atRisk = claimed
				patterns[c.patternFor(claimed)] = true
			}
		}
		if len(patterns) > 0 {
			return atRisk.conflict(slices.Sorted(maps.Keys(patterns))...)
		}
	}
	return nil
}

// requirementAtRisk returns a conflict for the first entry that another task reads and that would be deleted, or nil.
func (c *deletionCheck) requirementAtRisk() *conflict {
	for claimed := range c.requiredClaims() {
		if c.deletes(claimed.path, claimed.entryType) {
			return claimed.conflict(c.patternFor(claimed))
		}
	}
	return nil
}

// patternFor returns a preserve pattern that would keep a claimed entry.
func (c *deletionCheck) patternFor(claimed claim) string {
	_, pattern := claimed.toPreserve(c.ours.countGiven(pathtree.Split(claimed.path)))
	return pattern
}

// deletes judges an entry of the destination. The type Missing stands for a
// directory whose contents are not known yet.
func (c *deletionCheck) deletes(path string, entryType fsys.Type) bool {
	names := pathtree.Split(path)
	if !c.Job.Scope.Reaches(path) {
		return false
	}
	given := c.ours.countGiven(names)
	if entryType == fsys.Missing && len(names) > 0 {
		names = append(names, "")
	}
	if given == len(names) || c.protects(path) {
		return false
	}
	return !c.rules.WouldKeep(c.worker, c.sources, names, entryType, given)
}

// refuseFeedback refuses two tasks that copy each other's destinations, which would
// nest one level deeper with every run. It returns nil unless the loop is certain.
func (l *layout) refuseFeedback(ctx context.Context, ours *destination) *report.Refusal {
	for _, made := range ours.madeInputs {
		theirs := l.byTask[made.maker]
		isMutual := slices.ContainsFunc(theirs.madeInputs, func(in madeInput) bool { return in.maker == ours.Task })
		if !isMutual {
			continue
		}
		path, weCopy := ours.copiesDestOf(ctx, theirs)
		if !weCopy || path == "" {
			continue
		}
		if _, theyCopy := theirs.copiesDestOf(ctx, ours); theyCopy {
			return report.Refuse(report.ErrOverlap, theirs.into(),
				fmt.Sprintf("the tasks %q and %q copy each other's destinations, which would grow with every run", ours.Name, theirs.Name),
				fmt.Sprintf("in %q, exclude '%s'", ours.Name, glob.Quote(path)))
		}
	}
	return nil
}

// copiesDestOf reports whether a source gives another task's destination whole, and its path there.
func (d *destination) copiesDestOf(ctx context.Context, other *destination) (path string, copies bool) {
	for _, from := range d.Job.Sources.Sources {
		at := locateTarget(from.FS, from.Path) // It need not exist yet.
		if isWithin(at, other.dest) && isWithin(other.dest, at) && from.IsPlain() && from.Exclude.Empty() && from.Ignore == nil {
			return "", true
		}
	}
	sources, err := d.Job.OpenSources(ctx)
	if err != nil {
		return "", false // The task's own run will say why.
	}
	defer sources.Close()
	for _, root := range sources.Roots {
		path, inside := identity.Within(other.dest, root.At)
		if !inside {
			continue
		}
		kind := fsys.Directory
		if other.packs() {
			kind = fsys.File
		}
		if root.GivesWhole(path, kind) {
			return path, true
		}
	}
	return "", false
}
