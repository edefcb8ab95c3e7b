package group

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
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

// check judges from the rules, before anything is written. It refuses if the task would
// delete the output, the backups or a required source of another. A task that is fed by an
// earlier one may yet come to give such a source, so its caller can put that part off.
func (g *Group) check(ctx context.Context, t *Task, skipSources bool) error {
	err := g.survey().check(ctx, t, skipSources)
	if err != nil && g.cached.mayBeOutdated {
		return g.freshSurvey().check(ctx, t, skipSources)
	}
	return err
}

func (s *survey) check(ctx context.Context, t *Task, skipSources bool) error {
	ours := s.sites[t]
	if ours.passedAt == s.generation {
		return nil
	}
	if refusal := s.refuseFeedback(ctx, ours); refusal != nil {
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
		ours.passedAt = s.generation
	}
	return nil
}

func CheckOverlap(ctx context.Context, job, otherJob *engine.Job) error {
	ours, other := &Task{Job: job}, &Task{Job: otherJob}
	found, err := newSurvey([]*Task{ours, other}).sites[ours].findConflict(ctx, false)
	if found == nil || err != nil {
		return err
	}
	lost := found.lost + " of the other sync"
	if found.lost == lostOutput {
		lost = fmt.Sprintf("what the other sync puts into %s", report.Quote(other.into()))
	}
	return report.Refuse(report.ErrOverlap, found.path, fmt.Sprintf("syncing into %s would delete %s", report.Quote(ours.into()), lost), found.advice)
}

const sampleBackup = "2026-01-02_15-04-05"

func (s *site) findConflict(ctx context.Context, skipSources bool) (*conflict, error) {
	if !s.isShared() || s.Job.NoDelete {
		return nil, nil
	}
	dest := locateTarget(s.Job.FS, s.into()) // It may have been made since the survey.
	if dest == nil {
		return nil, nil
	}
	rules, err := s.Job.KeepRules(dest)
	if err != nil {
		return nil, err
	}
	f := &deletionCheck{site: s, ours: s.output(ctx), rules: rules}
	if rules.Excluded {
		f.sources, err = s.Job.Open(ctx, &s.Job.Sources, source.Inputs{Dest: dest, Log: &report.Log{}})
		if err != nil {
			return nil, ctx.Err() // What its excludes keep is not known yet. The run is still guarded.
		}
		defer f.sources.Close()
	}
	var found *conflict
	work.Run(ctx, 1, func(w *work.Worker) {
		f.worker = w
		found = f.outputAtRisk(ctx)
		if found == nil && s.backupsOf != nil && f.deletes(sampleBackup, fsys.Directory) {
			found = &conflict{other: s.backupsOf, lost: "the backups", advice: "sync into another directory"}
		}
		if found == nil && f.ours.complete && !skipSources {
			found = f.requirementAtRisk()
		}
	})
	return found, ctx.Err()
}

// deletionCheck tells what a task would delete, whether or not it is there yet.
type deletionCheck struct {
	*site
	ours  *output
	rules plan.KeepRules
	// sources is nil unless the rules keep what is excluded.
	sources *source.Tree
	worker  *work.Worker
}

func (f *deletionCheck) outputAtRisk(ctx context.Context) *conflict {
	for _, other := range f.neighbours {
		patterns := map[string]bool{}
		judge := func(theirPath string, entryType fsys.Type) {
			path, inOurs := other.toOurs(theirPath)
			if inOurs && f.deletes(path, entryType) {
				_, pattern := staleTop(path, entryType, f.ours.countShared(pathtree.Split(path)), other.theirsInOurs)
				patterns[pattern] = true
			}
		}
		theirs := other.output(ctx)
		for path, entryType := range theirs.leaves {
			judge(path, entryType)
		}
		for _, path := range theirs.unknown {
			judge(path, fsys.Missing)
		}
		if len(patterns) > 0 {
			return outputConflict(other.Task, slices.Sorted(maps.Keys(patterns))...)
		}
	}
	return nil
}

func (f *deletionCheck) requirementAtRisk() *conflict {
	for _, path := range f.requiredPaths {
		r := f.required[path]
		info := fsys.Info{Type: fsys.Symlink}
		if !r.isLink {
			info, _ = f.dest.FS.Stat(filepath.Join(f.dest.Path, path)) // What is missing has the zero Info.
		}
		if info.Type != fsys.Missing && f.deletes(path, info.Type) {
			return r.conflict(path, info.Type)
		}
	}
	return nil
}

// deletes judges an entry of the destination. The type Missing stands for a
// directory whose contents are not known yet.
func (f *deletionCheck) deletes(path string, entryType fsys.Type) bool {
	names := pathtree.Split(path)
	given := f.ours.countShared(names)
	if entryType == fsys.Missing && len(names) > 0 {
		names = append(names, "")
	}
	if given == len(names) || f.protects(path) {
		return false
	}
	return !f.rules.WouldKeep(f.worker, f.sources, names, entryType, given)
}

// refuseFeedback refuses two tasks that copy each other's destinations, which would
// nest one level deeper with every run. It returns nil unless the loop is certain.
func (s *survey) refuseFeedback(ctx context.Context, ours *site) *report.Refusal {
	for _, fed := range ours.feeds {
		theirs := s.sites[fed.maker]
		isMutual := slices.ContainsFunc(theirs.feeds, func(f feed) bool { return f.maker == ours.Task })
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
func (s *site) copiesDestOf(ctx context.Context, other *site) (path string, copies bool) {
	for _, from := range s.Job.Sources.Sources {
		at := locateTarget(from.FS, from.Path) // It need not exist yet.
		if isWithin(at, other.dest) && isWithin(other.dest, at) && from.IsPlain() && from.Exclude.Empty() && from.Ignore == nil {
			return "", true
		}
	}
	sources, err := s.Job.OpenSources(ctx)
	if err != nil {
		return "", false // The task's own run will say why.
	}
	defer sources.Close()
	for _, root := range sources.Roots {
		path, inside := identity.Within(other.dest, root.At)
		if inside && root.GivesWhole(path) {
			return path, true
		}
	}
	return "", false
}
