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
// Accepted race: a file that appears in another task's source after that is deleted here,
// and is copied again by that task's next pass.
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

	// located is filled when first needed, so a run with nothing to delete pays nothing.
	located *destination
	locate  sync.Once
	// staleDirs holds, as keys, the directories that Need has let go.
	staleDirs sync.Map
}

// destination returns the task's place in a layout that is good enough to delete by.
func (g *guard) destination() *destination {
	g.locate.Do(func() {
		var current *layout
		if g.isPass { // Anything may have moved since the last one.
			current = newLayout(g.group.tasks)
		} else {
			current = g.group.freshLayout()
		}
		g.located = current.withFollowed(g.ctx).byTask[g.task]
	})
	return g.located
}

// outdateOutput makes the other tasks read this one's output again before they next delete.
func (g *Group) outdateOutput(t *Task) {
	if t.sharesDest.Load() {
		g.deleting.Lock() // It waits for the deletions that were allowed by the old output.
		defer g.deleting.Unlock()
	}
	t.version.Add(1)
}

// NoteCopies is shown a plan before it is applied, so that the other tasks learn of its files.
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
	if g.isPass && len(g.destination().overlaps) > 0 {
		g.group.deleting.RLock()
		defer g.group.deleting.RUnlock()
	}
	if !g.isPass || !g.Need(path, entryType) {
		remove()
	}
}

// Need reports whether an entry must stay for another task, and then logs why. It is
// called concurrently, and for a directory before what is in it.
func (g *guard) Need(path string, entryType fsys.Type) bool {
	if g.task.packs() {
		return false // The path is one inside the archive.
	}
	ours := g.destination()
	if ours.protects(path) {
		return true
	}
	if claimed, isClaimed := ours.claimOn(g.ctx, path, entryType); isClaimed {
		g.report(claimed)
		return true
	}
	if entryType == fsys.Directory && len(ours.overlaps) > 0 {
		g.staleDirs.Store(path, struct{}{})
	}
	return false
}

// countNotStale returns how many of the directories that lead to a stale entry are not stale.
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

// report refuses a single run for a claimed entry, or warns that a pass leaves it.
func (g *guard) report(claimed claim) {
	top, pattern := claimed.toPreserve(g.countNotStale(claimed.path))
	found := claimed.conflict(pattern)
	switch {
	case g.isPass:
		label := fsys.RootRef(g.destination().dest, g.task.into()).Label(top)
		message := fmt.Sprintf("left %s: it is %s of the task %q; if it is to stay, %s", report.Quote(label), claimed.role, claimed.by.Name, found.advice)
		g.log.Warn(report.Left, label, message)
	case !g.isEarly:
		g.log.Refuse(found.refusal(g.task.Name))
	}
}
