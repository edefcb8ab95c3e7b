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
func (p *planner) stale(w *work.Worker, v *visit, have fsys.Entry) (Node, keepReason) {
	node := Node{Name: have.Name, Type: have.Type, Op: Delete}
	var kept keepReason
	var exposedBy *glob.Pattern
	if v.leftover || strings.HasPrefix(have.Name, fsys.TempPrefix) {
		node.Op = Sweep
	} else {
		kept, exposedBy = p.reasonToKeep(&v.keepState, have.Name)
		if !kept.keeps() && p.Keep != nil && p.Keep(v.Ref.PathOf(have.Name), have.Type) {
			kept.kind = byHook
		}
	}
	if have.Type == fsys.Directory && !kept.isWhole() {
		kept = p.staleDir(w, v, &node, kept, exposedBy)
	}
	if !kept.keeps() && v.keepState.protected[have.Name] != nil {
		kept.kind = byProtection // It is on the way to something that is, or will be, in use.
	}
	if kept.keeps() {
		node.Op = 0
		v.holdsKept.Store(true)
		v.preserved.Add(1)
	}
	if node.Op == Delete && !v.keepState.includeSlips.Dead() {
		p.includeSlips.Note(v.keepState.includeSlips, v.Ref, have.Name)
	} else if kept.keeps() && !kept.isWhole() && !v.keepState.excludeSlips.Dead() {
		p.excludeSlips.Note(v.keepState.excludeSlips, v.Ref, have.Name)
	}
	if v.isTraced(have.Name) {
		p.Trace.recordStale(v, node, kept, exposedBy)
	}
	return node, kept
}

// staleDir plans what is in a stale directory, unless all of it is preserved.
func (p *planner) staleDir(w *work.Worker, v *visit, node *Node, kept keepReason, exposedBy *glob.Pattern) keepReason {
	have := fsys.Entry{Name: node.Name, Type: fsys.Directory}
	keepState := p.stateBelow(&v.keepState, node.Name, have)
	keepState.exposedBy = exposedBy
	if kept.keeps() && keepState.exclude.Dead() {
		return kept
	}
	info, ok := p.statDir(w, v, have)
	if !ok {
		return keepReason{kind: unreadable}
	}
	if info.Mount {
		label := v.Ref.Label(node.Name)
		p.log.Warn(report.Left, label, fmt.Sprintf("left %q whole: it is a mount point", label))
		return keepReason{kind: mountPoint}
	}
	below := v.enter(node.Name, info)
	below.keepState, below.leftover = keepState, node.Op == Sweep
	node.Dir = below.Dir
	switch {
	case !p.directory(w, below):
		return keepReason{kind: unreadable}
	case !kept.keeps() && below.holdsKept.Load():
		return keepReason{kind: byContents}
	}
	return kept
}
