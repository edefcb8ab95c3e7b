package group

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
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
