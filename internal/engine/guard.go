package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

// guard is asked about each entry that one run of a task would delete. If another
// task makes or needs the entry, a single run is refused. A watcher has to go on,
// so its pass leaves the entry and warns.
//
// Passes into nested destinations run at once, so a pass asks again just before it deletes.
type guard struct {
	ctx    context.Context
	run    *Run
	member *Member
	// site surveys the tasks when first called, so a run with nothing to delete pays nothing.
	site func() *site
	// staleDirs holds, as keys, the directories that were asked about.
	staleDirs sync.Map
}

func (r *Run) newGuard(ctx context.Context) *guard {
	g := &guard{ctx: ctx, run: r, member: r.job.Member}
	g.site = sync.OnceValue(g.findSite)
	if r.Policy.Watch != nil {
		g.member.outdateOutput() // The pass may find a new file in place, and copy nothing.
	}
	return g
}

func (g *guard) findSite() *site {
	var s *survey
	if g.run.Policy.Watch == nil {
		s = g.member.group.survey()
	} else {
		s = newSurvey(g.member.group.members) // Anything may have moved since the last pass.
	}
	s.addFollowed(g.ctx)
	return s.sites[g.member]
}

// unlessKept carries a planned deletion out, unless another task now needs the entry.
func (g *guard) unlessKept(path string, entryType fsys.Type, remove func()) {
	if len(g.site().neighbours) > 0 {
		g.member.group.deleting.RLock()
		defer g.member.group.deleting.RUnlock()
	}
	if !g.keeps(path, entryType) {
		remove()
	}
}

// keeps is called concurrently, and for a directory before what is in it.
func (g *guard) keeps(path string, entryType fsys.Type) bool {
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
			top, pattern := staleTop(path, entryType, g.givenPart(path), other.theirsInOurs)
			g.report(top, "it is output", outputConflict(other.Member, pattern))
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

// givenPart returns how many of a path's first names are not stale.
func (g *guard) givenPart(path string) int {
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
	r := g.run
	if r.Policy.Watch == nil {
		if !g.member.Provisional {
			r.log.Refuse(found.refusal(g.member.Name))
		}
		return
	}
	label := fsys.RootRef(g.site().dest, r.job.into()).Label(path)
	r.log.Warn(report.Left, label, fmt.Sprintf("left %q: %s of the task %q; if it is to stay, %s", label, why, found.other.Name, found.advice))
}
