package plan

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file plans the deletion of the stale entries that the rules in keep.go let go.

func (p *planner) topState(w *work.Worker) keepState {
	s := p.Keep.top(w, p.sources)
	if p.sources.Backup == nil {
		return s
	}
	if path, inside := identity.MayBeWithin(p.sources.Backup, p.sources.Dest); inside {
		s.backup = pathtree.Tree{}
		s.backup.Add(path)
	}
	return s
}

// stale plans an entry that no source gives. If it stays, its node has no Op, and the reason says why.
func (p *planner) stale(w *work.Worker, v *visit, rules *keepState, have fsys.Entry) (Node, keepReason) {
	node := Node{Name: have.Name, Type: have.Type, Op: Delete}
	var kept keepDecision
	switch {
	case v.leftover:
		node.Op = Sweep
	case fsys.IsTempName(have.Name):
		node.Op = Sweep
		if IsInUse(v.Dir, have.Name) {
			kept.kind = inUse
		}
	default:
		kept = p.Keep.decide(rules, have, func() string { return v.Ref.PathOf(have.Name) })
	}
	if have.Type == fsys.Directory && !kept.isWhole() {
		kept.keepReason = p.staleDir(w, v, rules, &node, kept)
	}
	if !kept.keeps() && rules.protected[have.Name] != nil {
		kept.kind = byProtection // It is on the way to something that is, or will be, in use.
	}
	if kept.keeps() {
		node.Op = 0
		p.noteKept(v, have, kept.keepReason)
	}
	if v.isTraced(have.Name) {
		p.Trace.recordStale(v, node, kept.keepReason, kept.exposedBy)
	}
	return node, kept.keepReason
}

func (p *planner) noteKept(v *visit, have fsys.Entry, kept keepReason) {
	v.holdsKept.Store(true)
	if have.Type != fsys.Directory {
		v.keepsFiles.Store(true)
	}
	if kept.kind != inUse {
		v.preserved.Add(1)
	}
	if !kept.isWhole() && p.OnKept != nil {
		p.OnKept(v.Ref, have.Name)
	}
}

// IsInUse reports whether a temporary name belongs to a live run on a nested
// destination. The name says where that run's root is, and a live run holds its lock.
func IsInUse(dir *Dir, name string) bool {
	depth, ok := fsys.TempDepth(name)
	if !ok || depth == dir.Ref.Depth || depth > fsys.MaxDepth {
		return false
	}
	root := dir.Ref.RealPath("")
	for range depth {
		root = filepath.Dir(root)
	}
	top := dir.Ref
	for top.At == nil {
		top = top.Parent
	}
	lock, err := top.At.Writable().TryLock(root)
	if err == nil {
		_ = lock.Close() // The lock goes with the descriptor in any case.
	}
	return errors.Is(err, fsys.ErrLocked)
}

// staleDir plans the contents of a stale directory, and returns why the directory itself stays, if it does.
func (p *planner) staleDir(w *work.Worker, v *visit, rules *keepState, node *Node, decision keepDecision) keepReason {
	kept := decision.keepReason
	have := fsys.Entry{Name: node.Name, Type: fsys.Directory}
	state := p.Keep.stateInStale(w, rules, node.Name, decision)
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
		p.noteLookalikes(below, identity.ByLooks)
		p.log.Warn(report.Left, label, fmt.Sprintf("left %s whole: it is a mount point", report.Quote(label)))
		return keepReason{kind: mountPoint}
	}
	if rules.isInTheWay {
		below.scope = nil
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
