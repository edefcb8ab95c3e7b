package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file judges from the rules, before anything is written, whether one task
// would delete what another makes or needs.

// sampleBackup stands for the dated folders in a backup directory.
const sampleBackup = "2026-01-02_15-04-05"

const lostOutput = "the output"

// conflict is something of another task that ours would delete.
type conflict struct {
	other *Member
	// lost names it, and path is set if it is a requirement.
	lost, path string
	advice     string
}

func outputConflict(other *Member, patterns ...string) *conflict {
	return &conflict{other: other, lost: lostOutput, advice: advisePreserving(patterns...)}
}

func (r requirement) conflict(pattern string) *conflict {
	return &conflict{other: r.by, lost: fmt.Sprintf("%q, %s", r.label, r.role), path: r.label, advice: advisePreserving(pattern)}
}

func (c *conflict) refusal(task string) *report.Refusal {
	return report.Refuse(report.ErrOverlap, c.path,
		fmt.Sprintf("the task %q would delete %s of the task %q", task, c.lost, c.other.Name),
		fmt.Sprintf("in %q, %s", task, c.advice))
}

// Check refuses if the task would delete the output, the backups or a required
// source of another. A task that is fed by an earlier one may yet come to give such
// a source, so its caller can put that part off.
func (m *Member) Check(ctx context.Context, skipSources bool) error {
	all := m.group.survey()
	if refusal := all.refuseFeedback(ctx, all.sites[m]); refusal != nil {
		return refusal
	}
	found, err := all.sites[m].findConflict(ctx, skipSources)
	if found == nil || err != nil {
		return err
	}
	return found.refusal(m.Name)
}

// CheckOverlap is Check for two jobs on one filesystem, which have no names.
func CheckOverlap(ctx context.Context, job, other *Job) error {
	group := &Group{FS: job.FS}
	ours := group.Add("", job)
	group.Add("", other)
	found, err := group.survey().sites[ours].findConflict(ctx, false)
	if found == nil || err != nil {
		return err
	}
	lost := found.lost + " of the other sync"
	if found.lost == lostOutput {
		lost = fmt.Sprintf("what the other sync puts into %q", other.into())
	}
	return report.Refuse(report.ErrOverlap, found.path, fmt.Sprintf("syncing into %q would delete %s", job.into(), lost), found.advice)
}

func (s *site) findConflict(ctx context.Context, skipSources bool) (*conflict, error) {
	isShared := len(s.neighbours) > 0 || len(s.required) > 0 || s.backupsOf != nil
	if !isShared || s.job.Keep.NoDelete {
		return nil, nil
	}
	rules, err := s.job.keepRules(s.dest, s.job.locateCache(s.dest))
	if err != nil {
		return nil, err
	}
	f := &forecast{site: s, ours: s.output(ctx), rules: rules}
	if rules.Excluded {
		f.sources, err = s.job.openSources(ctx, source.Inputs{Dest: s.dest, Log: s.job.newLog()})
		if err != nil {
			return nil, ctx.Err() // What its excludes keep is not known yet. The run is still guarded.
		}
		defer f.sources.Close()
	}
	var found *conflict
	work.Run(ctx, 1, func(w *work.Worker) {
		f.worker = w
		found = f.outputAtRisk(ctx)
		if found == nil {
			found = f.backupsAtRisk()
		}
		if found == nil && f.ours.complete && !skipSources {
			found = f.requirementAtRisk()
		}
	})
	return found, ctx.Err()
}

// forecast tells what a task would delete, whether or not it is there yet.
type forecast struct {
	*site
	ours  *output
	rules plan.KeepRules
	// sources is nil unless the rules keep what is excluded.
	sources *source.Tree
	worker  *work.Worker
}

func (f *forecast) outputAtRisk(ctx context.Context) *conflict {
	for _, other := range f.neighbours {
		patterns := map[string]bool{}
		judge := func(theirPath string, entryType fsys.Type) {
			path, inOurs := other.toOurs(theirPath)
			if inOurs && f.deletes(path, entryType) {
				patterns[f.preservePattern(path, entryType, other.theirsInOurs)] = true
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
			return outputConflict(other.Member, slices.Sorted(maps.Keys(patterns))...)
		}
	}
	return nil
}

func (f *forecast) backupsAtRisk() *conflict {
	if f.backupsOf == nil || !f.deletes(sampleBackup, fsys.Directory) {
		return nil
	}
	return &conflict{other: f.backupsOf, lost: "the backups", advice: "sync into another directory"}
}

func (f *forecast) requirementAtRisk() *conflict {
	for _, path := range f.requiredPaths {
		r := f.required[path]
		if r.entryType != fsys.Missing && f.deletes(path, r.entryType) {
			return r.conflict(f.preservePattern(path, r.entryType, path))
		}
	}
	return nil
}

// deletes judges an entry of the destination. The type Missing stands for a
// directory whose contents are not known yet.
func (f *forecast) deletes(path string, entryType fsys.Type) bool {
	names := pathtree.Split(path)
	given := f.ours.givenPart(names)
	if entryType == fsys.Missing && len(names) > 0 {
		names = append(names, "")
	}
	if given == len(names) || f.protects(path) {
		return false
	}
	return !f.rules.WouldKeep(f.worker, f.sources, names, entryType, given)
}

func (f *forecast) preservePattern(path string, entryType fsys.Type, theirRoot string) string {
	_, pattern := staleTop(path, entryType, f.ours.givenPart(pathtree.Split(path)), theirRoot)
	return pattern
}

// staleTop returns the first stale entry on a path, of whose names so many are given,
// and a pattern that covers it. It is never above theirRoot, the other task's
// destination or source.
func staleTop(path string, entryType fsys.Type, given int, theirRoot string) (top, pattern string) {
	names := pathtree.Split(path)
	depth := max(given+1, len(pathtree.Split(theirRoot)))
	top = strings.Join(names[:min(depth, len(names))], "/")
	isDir := top != path || entryType == fsys.Directory || entryType == fsys.Missing
	if isDir {
		return top, glob.Quote(top) + "/**"
	}
	return top, glob.Quote(top)
}

func advisePreserving(patterns ...string) string {
	const most = 12
	text := "preserve '" + strings.Join(patterns[:min(most, len(patterns))], "', '") + "'"
	if len(patterns) > most {
		text += fmt.Sprintf(" and %d more", len(patterns)-most)
	}
	return text
}
