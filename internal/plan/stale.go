package plan

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// stale plans an entry that no source gives, and says why it stays, if it does.
func (p *planner) stale(w *work.Worker, v *visit, rules *keepState, have fsys.Entry) (Node, keepReason) {
	node := Node{Name: have.Name, Type: have.Type, Op: Delete}
	var kept keepReason
	var exposedBy *glob.Pattern
	switch {
	case v.leftover:
		node.Op = Sweep
	case strings.HasPrefix(have.Name, fsys.TempPrefix):
		node.Op = Sweep
		if p.isInUse(v, have.Name) {
			kept.kind = inUse
		}
	default:
		kept, exposedBy = p.Keep.reasonToKeep(rules, have)
		if p.Keep.Undoes != nil && p.Keep.Undoes(w, v.Dir, have) {
			kept = keepReason{}
		}
		if !kept.keeps() && p.Keep.Hook != nil && p.Keep.Hook(v.Ref.PathOf(have.Name), have.Type) {
			kept.kind = byHook
		}
		if !kept.keeps() && p.Keep.OtherTasks != nil && p.Keep.OtherTasks(v.Ref.PathOf(have.Name), have.Type) {
			kept.kind = byOtherTask
		}
	}
	if have.Type == fsys.Directory && !kept.isWhole() {
		kept = p.staleDir(w, v, rules, &node, kept, exposedBy)
	}
	if !kept.keeps() && rules.protected[have.Name] != nil {
		kept.kind = byProtection // It is on the way to something that is, or will be, in use.
	}
	if kept.keeps() {
		node.Op = 0
		p.noteKept(v, have.Name, kept)
	}
	if v.isTraced(have.Name) {
		p.Trace.recordStale(v, node, kept, exposedBy)
	}
	return node, kept
}

func (p *planner) noteKept(v *visit, name string, kept keepReason) {
	v.holdsKept.Store(true)
	if kept.kind != inUse {
		v.preserved.Add(1)
	}
	if !kept.isWhole() && p.OnKept != nil {
		p.OnKept(v.Ref, name)
	}
}

// isInUse reports whether a temporary name belongs to a live run on a nested
// destination. The name says where that run's root is, and a live run holds its lock.
func (p *planner) isInUse(v *visit, name string) bool {
	depth, ok := fsys.TempDepth(name)
	if !ok || depth == v.Ref.Depth || depth > fsys.MaxDepth {
		return false
	}
	root := v.Ref.RealPath("")
	for range depth {
		root = filepath.Dir(root)
	}
	lock, err := p.sources.Dest.FS.(fsys.Writable).TryLock(root)
	if err == nil {
		_ = lock.Close() // The lock goes with the descriptor in any case.
	}
	return errors.Is(err, fsys.ErrLocked)
}

// staleDir plans what is in a stale directory, unless all of it is preserved.
func (p *planner) staleDir(w *work.Worker, v *visit, rules *keepState, node *Node, kept keepReason, exposedBy *glob.Pattern) keepReason {
	have := fsys.Entry{Name: node.Name, Type: fsys.Directory}
	state := p.Keep.stateBelow(w, rules, node.Name, have)
	state.exposedBy = exposedBy
	if kept.keeps() && state.exclude.Dead() {
		return kept
	}
	info, ok := p.statDir(w, v, have)
	if !ok {
		return keepReason{kind: unreadable}
	}
	below := v.enter(w, node.Name, info)
	if info.Mount {
		label := v.Ref.Label(node.Name)
		p.noteSuspects(below, identity.Certain)
		p.log.Warn(report.Left, label, fmt.Sprintf("left %s whole: it is a mount point", report.Quote(label)))
		return keepReason{kind: mountPoint}
	}
	below.keep = state
	below.leftover = node.Op == Sweep
	node.Dir = below.Dir
	if !p.directory(w, below) {
		return keepReason{kind: unreadable}
	}
	if !kept.keeps() && below.holdsKept.Load() {
		return keepReason{kind: byContents}
	}
	if !kept.keeps() {
		below.op = node.Op
	}
	return kept
}
