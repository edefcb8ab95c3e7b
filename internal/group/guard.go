package group

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"

	"github.com/treesync/treesync/internal/fsys"
)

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
	// site surveys the tasks when first called, so a run with nothing to delete pays nothing.
	site func() *site
	// staleDirs holds, as keys, the directories that were asked about.
	staleDirs sync.Map
}

func (g *Group) guardRun(ctx context.Context, t *Task, log *report.Log, isEarly bool) *guard {
	site := sync.OnceValue(func() *site { return g.freshSurvey().withFollowed(ctx).sites[t] })
	return &guard{ctx: ctx, group: g, task: t, log: log, isEarly: isEarly, site: site}
}

func (g *Group) guardPass(ctx context.Context, t *Task, log *report.Log) *guard {
	g.outdateOutput(t) // The pass may find a new file in place, and copy nothing.
	// Anything may have moved since the last pass.
	site := sync.OnceValue(func() *site { return newSurvey(g.tasks).withFollowed(ctx).sites[t] })
	return &guard{ctx: ctx, group: g, task: t, log: log, isPass: true, site: site}
}

// outdateOutput makes the other tasks read this one's output again before they next delete.
func (g *Group) outdateOutput(t *Task) {
	if t.sharesDest.Load() {
		g.deleting.Lock()
		defer g.deleting.Unlock()
	}
	t.version.Add(1)
}

// NoteCopies tells the other tasks that a plan is about to be applied.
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
	required, isRequired := s.required[path]
	if !isRequired {
		required, isRequired = s.followed[path]
	}
	if isRequired {
		_, pattern := staleTop(path, entryType, 0, path)
		g.report(path, "it is "+required.role, required.conflict(pattern))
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
	if theirs.hasLeaf(theirPath, entryType) {
		return true
	}
	// While a build has removed or emptied their sources, their destination is held as it is.
	isHeld := !theirs.complete || len(theirs.leaves) == 0
	_, wasCopied := other.copied.Load(theirPath)
	return isHeld && wasCopied
}

// countNotStale returns how many of a path's first names are not stale.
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
	if !g.isPass {
		if !g.isEarly {
			g.log.Refuse(found.refusal(g.task.Name))
		}
		return
	}
	label := fsys.RootRef(g.site().dest, g.task.into()).Label(path)
	g.log.Warn(report.Left, label, fmt.Sprintf("left %s: %s of the task %q; if it is to stay, %s", report.Quote(label), why, found.other.Name, found.advice))
}
