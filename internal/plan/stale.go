package plan

import (
	"fmt"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// stale plans an entry that no source gives, and says why it stays, if it does.
func (p *planner) stale(w *work.Worker, v *visit, have fsys.Entry) (Node, keeper) {
	node := Node{Name: have.Name, Type: have.Type, Op: Delete}
	var kept keeper
	var exposedBy *glob.Pattern
	if v.leftover || strings.HasPrefix(have.Name, fsys.TempPrefix) {
		node.Op = Sweep
	} else {
		kept, exposedBy = p.keeperOf(&v.shelter, have.Name)
		if !kept.keeps() && p.Keep != nil && p.Keep(v.Place.PathOf(have.Name), have.Type) {
			kept.kind = byHook
		}
	}
	if have.Type == fsys.Directory && !kept.isWhole() {
		kept = p.staleDir(w, v, &node, kept, exposedBy)
	}
	if !kept.keeps() && v.shelter.protected[have.Name] != nil {
		kept.kind = byProtection // It is on the way to something that is, or will be, in use.
	}
	if kept.keeps() {
		node.Op = 0
		v.holdsKept.Store(true)
		v.preserved.Add(1)
	}
	if node.Op == Delete && !v.shelter.includeSlips.Dead() {
		p.includeSlips.Note(v.shelter.includeSlips, v.Place, have.Name)
	} else if kept.keeps() && !kept.isWhole() && !v.shelter.excludeSlips.Dead() {
		p.excludeSlips.Note(v.shelter.excludeSlips, v.Place, have.Name)
	}
	if v.isTraced(have.Name) {
		p.Trace.recordStale(v, node, kept, exposedBy)
	}
	return node, kept
}

// staleDir plans what is in a stale directory, unless all of it is preserved.
func (p *planner) staleDir(w *work.Worker, v *visit, node *Node, kept keeper, exposedBy *glob.Pattern) keeper {
	have := fsys.Entry{Name: node.Name, Type: fsys.Directory}
	shelter := p.shelterBelow(&v.shelter, node.Name, have)
	shelter.exposedBy = exposedBy
	if kept.keeps() && shelter.exclude.Dead() {
		return kept
	}
	info, ok := p.statDir(w, v, have)
	if !ok {
		return keeper{kind: unreadable}
	}
	if info.Mount {
		label := v.Place.Label(node.Name)
		p.log.Warn(report.Left, label, fmt.Sprintf("left %q whole: it is a mount point", label))
		return keeper{kind: mountPoint}
	}
	below := v.enter(node.Name, info)
	below.shelter, below.leftover = shelter, node.Op == Sweep
	node.Dir = below.Dir
	switch {
	case !p.directory(w, below):
		return keeper{kind: unreadable}
	case !kept.keeps() && below.holdsKept.Load():
		return keeper{kind: byContents}
	}
	return kept
}
