package group

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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

const sampleBackup = "2026-01-02_15-04-05"

const lostOutput = "the output"

// conflict is something of another task that ours would delete.
type conflict struct {
	other *Task
	// lost names it, and path is set if it is a requirement.
	lost, path string
	advice     string
}

func outputConflict(other *Task, patterns ...string) *conflict {
	return &conflict{other: other, lost: lostOutput, advice: advisePreserving(patterns...)}
}

func (r requirement) conflict(path string, entryType fsys.Type) *conflict {
	_, pattern := staleTop(path, entryType, 0, path)
	return &conflict{other: r.by, lost: report.Quote(r.label) + ", " + r.role, path: r.label, advice: advisePreserving(pattern)}
}

func (c *conflict) refusal(task string) *report.Refusal {
	return report.Refuse(report.ErrOverlap, c.path,
		fmt.Sprintf("the task %q would delete %s of the task %q", task, c.lost, c.other.Name),
		fmt.Sprintf("in %q, %s", task, c.advice))
}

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

// staleTop returns the topmost stale entry on a path, and a pattern that covers it. The
// first given names of the path are not stale. The entry is never above theirRoot, the
// other task's destination or source.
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

// guard is asked about each entry that one run of a task would delete. If another
// task makes or needs the entry, a single run is refused. A watcher has to go on,
// so its pass leaves the entry and warns.
//
// Passes into nested destinations run at once, so a pass asks again just before it deletes.
type guard struct {
	ctx   context.Context
	group *Group
	task  *Task
	log   *report.Log
	// isPass marks the pass of a watcher.
	isPass bool
	// isEarly says that earlier tasks have yet to change the sources. A dry run then
	// leaves what others need, where it would otherwise be refused.
	isEarly bool
	// surveyed is filled when first needed, so a run with nothing to delete pays nothing.
	surveyed  *site
	survey    sync.Once
	staleDirs sync.Map
}

func (g *guard) site() *site {
	g.survey.Do(func() {
		if g.isPass { // Anything may have moved since the last one.
			g.surveyed = newSurvey(g.group.tasks).withFollowed(g.ctx).sites[g.task]
		} else {
			g.surveyed = g.group.freshSurvey().withFollowed(g.ctx).sites[g.task]
		}
	})
	return g.surveyed
}

// outdateOutput makes the other tasks read this one's output again before they next delete.
func (g *Group) outdateOutput(t *Task) {
	if t.sharesDest.Load() {
		g.deleting.Lock()
		defer g.deleting.Unlock()
	}
	t.version.Add(1)
}

func (g *guard) NoteCopies(p *plan.Plan) {
	// A file that is right but for its time may be new in the sources too.
	const copies = plan.Create | plan.Update | plan.Metadata
	if p.Root.Below&copies == 0 {
		return
	}
	g.group.outdateOutput(g.task)
	if !g.isPass || !g.task.sharesDest.Load() {
		return
	}
	for dir, node := range p.All() {
		if node.Op&copies != 0 && node.Type != fsys.Directory {
			g.task.copied.Store(dir.Ref.PathOf(node.Name), struct{}{})
		}
	}
}

// UnlessNeeded carries a planned deletion out, unless another task now needs the entry.
func (g *guard) UnlessNeeded(path string, entryType fsys.Type, remove func()) {
	if g.isPass && len(g.site().neighbours) > 0 {
		g.group.deleting.RLock()
		defer g.group.deleting.RUnlock()
	}
	if !g.isPass || !g.Need(path, entryType) {
		remove()
	}
}

// Need is called concurrently, and for a directory before what is in it.
func (g *guard) Need(path string, entryType fsys.Type) bool {
	s := g.site()
	if s.protects(path) {
		return true
	}
	if required, isRequired := s.required[path]; isRequired {
		g.report(path, "it is "+required.role, required.conflict(path, entryType))
		return true
	}
	for _, other := range s.neighbours {
		if g.isOutputOf(other, path, entryType) {
			top, pattern := staleTop(path, entryType, g.countNotStale(path), other.theirsInOurs)
			g.report(top, "it is output", outputConflict(other.Task, pattern))
			return true
		}
	}
	if entryType == fsys.Directory && len(s.neighbours) > 0 {
		g.staleDirs.Store(path, struct{}{})
	}
	return false
}

func (g *guard) isOutputOf(other neighbour, path string, entryType fsys.Type) bool {
	theirPath, inTheirs := other.toTheirs(path)
	if !inTheirs {
		return false
	}
	theirs := other.output(g.ctx)
	leafType, isLeaf := theirs.leaves[theirPath]
	if isLeaf && (leafType == fsys.Directory) == (entryType == fsys.Directory) {
		return true
	}
	// While a build has removed or emptied their sources, their destination is held as it is.
	isHeld := !theirs.complete || len(theirs.leaves) == 0
	_, wasCopied := other.copied.Load(theirPath)
	return isHeld && wasCopied
}

func (g *guard) countNotStale(path string) int {
	names := strings.Split(path, "/")
	for i := range names {
		_, isStale := g.staleDirs.Load(strings.Join(names[:i+1], "/"))
		if isStale {
			return i
		}
	}
	return len(names) - 1
}

func (g *guard) report(path, why string, found *conflict) {
	if g.isPass {
		label := fsys.RootRef(g.site().dest, g.task.into()).Label(path)
		g.log.Warn(report.Left, label, fmt.Sprintf("left %s: %s of the task %q; if it is to stay, %s", report.Quote(label), why, found.other.Name, found.advice))
	} else if !g.isEarly {
		g.log.Refuse(found.refusal(g.task.Name))
	}
}
