package plan

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file looks out for a source, or an output such as the backup directory, among
// the destination's directories. A mount or an afero.Fs can put one there without
// its path showing it.

type aliasSearch struct {
	mu         sync.Mutex
	lookalikes []lookalike
	// visited is kept only if a followed link may turn out to lead to one of them.
	visited []*identity.DirView
}

// lookalike is a directory that may be a source or, for a source that is a file, may hold it.
type lookalike struct {
	root *source.Root
	*visit
}

func (p *planner) noteLookalikes(v *visit, clue identity.Clue) {
	for _, root := range p.sources.Roots {
		if identity.MayBeSame(root.Holder, &v.self, clue) {
			p.aliases.mu.Lock()
			p.aliases.lookalikes = append(p.aliases.lookalikes, lookalike{root: root, visit: v})
			p.aliases.mu.Unlock()
		}
	}
	if p.sources.FollowsLinks() {
		p.aliases.mu.Lock()
		defer p.aliases.mu.Unlock()
		p.aliases.visited = append(p.aliases.visited, &identity.DirView{FS: v.self.FS, Ref: v.Ref, Info: v.self.Info, IDs: v.self.IDs})
	}
}

// isOutput reports whether a directory is the backup directory, the trash or the cache.
func (p *planner) isOutput(v *visit) bool {
	isThis := func(output *identity.DirView) bool {
		if v.isStale() {
			return identity.ProbeBeforeDeleting(output, &v.self)
		}
		return identity.ProbeSame(output, &v.self, identity.BySimilarity)
	}
	return v.Ref.Parent != nil && slices.ContainsFunc(p.sources.SideOutputs(), isThis)
}

// refuseAliases refuses a plan that would harm a source. It comes last, since a
// run that is refused anyway should not probe.
func (p *planner) refuseAliases(w *work.Worker, plan *Plan) {
	for _, dest := range p.aliases.visited {
		p.sources.CheckNotFollowed(dest)
	}
	for _, s := range p.aliases.lookalikes {
		if p.log.Refusal() == nil && p.endangersSource(w, s) {
			p.log.Refuse(p.insideDest(s))
		}
	}
	if p.Limits.NoRemovals {
		return
	}
	for parent, node := range plan.All() {
		if p.log.Refusal() != nil {
			return
		}
		if node.Op != Create && node.Involves(Visible) {
			p.refuseIfShared(w, parent, node)
		}
	}
}

// endangersSource reports whether a lookalike really is the source, and the plan is a danger to it.
// A run that deletes nothing may have a source below its root, if it writes nothing in it or over it.
func (p *planner) endangersSource(w *work.Worker, s lookalike) bool {
	isFile := s.root.At.Info.Type != fsys.Directory
	isChanged := (s.op|s.Below)&Visible != 0
	isSpared := !isChanged && s.Ref.Parent != nil
	if isFile {
		isSpared = !s.isStale() && !s.changesFile(w, s.root.At)
	}
	switch {
	case p.Keep.NoDelete && isSpared:
		return false
	case isChanged && s.isStale():
		return identity.ProbeBeforeDeleting(s.root.Holder, &s.self)
	case isChanged && !p.DryRun:
		return identity.ProbeSame(s.root.Holder, &s.self, identity.ByNames)
	}
	return identity.ProbeSame(s.root.Holder, &s.self, identity.ByLooks)
}

func (p *planner) insideDest(s lookalike) *report.Refusal {
	if !p.Keep.NoDelete || (s.Ref.Parent == nil && s.root.At.Info.Type == fsys.Directory) {
		return s.root.InsideDest()
	}
	return report.Refuse(report.ErrOverlap, s.root.Label,
		fmt.Sprintf("the source %s lies inside the destination, and the sync would write in it or over it", report.Quote(s.root.Label)),
		"exclude or rename what would land there")
}

// changesFile reports whether the plan changes a file, supposing that it lies in the directory.
func (v *visit) changesFile(w *work.Worker, file *fsys.Location) bool {
	name := filepath.Base(file.Path)
	return slices.ContainsFunc(v.Nodes, func(node Node) bool {
		if node.Name == name || fold(node.Name) != fold(name) {
			return node.Name == name && (node.Op != Create || node.Blocker() != nil)
		}
		info, err := w.Dest.Stat(v.Ref, node.Name) // The volume may take the two names for one.
		return err == nil && info.ID.Inode == file.Info.ID.Inode
	})
}

// refuseIfShared refuses a change to an entry that a source reaches from below its
// top: through a mount in either tree, or through a filesystem that hides the way.
func (p *planner) refuseIfShared(w *work.Worker, parent *Dir, node *Node) {
	dest := identity.DirView{FS: p.sources.Dest.FS, IDs: parent.Volume.IDs}
	mayBeShared := p.sources.HidesLinks()
	if node.Dir != nil {
		dest.Ref, dest.IDs = node.Dir.Ref, node.Dir.Volume.IDs
		mayBeShared = node.Dir.isMount || p.sources.HasMounts()
	}
	if !mayBeShared {
		return
	}
	var err error
	dest.Info, err = w.Dest.Stat(parent.Ref, node.Name)
	if err != nil {
		return // The change will fail too.
	}
	if node.Dir == nil {
		p.sources.CheckNotFollowed(&dest)
		return
	}
	dest.Info.Mount = node.Dir.isMount
	if alias := p.sources.FindAlias(w, &dest); alias != nil {
		p.log.Refuse(oneDirectory(dest.Ref.Label(""), alias.Ref.Label("")))
	}
}

func oneDirectory(inDest, inSource string) *report.Refusal {
	return report.Refuse(report.ErrOverlap, inDest,
		fmt.Sprintf("%s and %s are one directory, so the sync would change its source", report.Quote(inDest), report.Quote(inSource)), "exclude it")
}
