package plan

import (
	"fmt"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file looks out for a source among the destination's directories. A bind or
// FUSE mount, or an fs.FS, can put one there without its path showing it.

// Suspect is a directory of the destination that holds the same names as a
// source, on volumes whose IDs cannot tell whether the two are one.
type Suspect struct {
	Root         *source.Root
	Source, Dest *identity.Dir
	// Stale says that no source gives the directory, and Changed that the plan changes something in it.
	Stale, Changed bool
}

type aliasSearch struct {
	sources *source.Tree
	roots   []rootDir

	mu       sync.Mutex
	suspects []Suspect
	// visited is kept only if a followed link may turn out to lead to one of them.
	visited []*identity.Dir
}

type rootDir struct {
	root *source.Root
	dir  *identity.Dir
	list func() ([]fsys.Entry, error)
}

func (s *aliasSearch) begin(sources *source.Tree) {
	s.sources = sources
	for _, root := range sources.Roots {
		dir := root.Holder()
		s.roots = append(s.roots, rootDir{root: root, dir: dir, list: sync.OnceValues(dir.List)})
	}
}

// refuseIfSource reports whether a directory is known to be a source, or to hold one that is a file.
func (s *aliasSearch) refuseIfSource(dest *identity.Dir) bool {
	for _, r := range s.roots {
		if identity.Compare(r.dir, dest) == identity.Same {
			s.sources.Log.Refuse(r.root.InsideDest())
			return true
		}
	}
	if s.sources.FollowsLinks() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.visited = append(s.visited, dest)
	}
	return false
}

// noteSuspect is called once the directory has been planned.
func (s *aliasSearch) noteSuspect(dest *identity.Dir, v *visit, found []fsys.Entry) {
	for _, r := range s.roots {
		if identity.Compare(r.dir, dest) != identity.Unknown {
			continue
		}
		entries, err := r.list()
		hasSameNames := err == nil && identity.SameNames(entries, found)
		// An overlay has the identity of its top layer, and more names.
		if !hasSameNames && !r.dir.Info.LooksLike(dest.Info) {
			continue
		}
		isStale := v.wanted == nil && v.Ref.Parent != nil
		s.mu.Lock()
		s.suspects = append(s.suspects, Suspect{Root: r.root, Source: r.dir, Dest: dest, Stale: isStale, Changed: isStale || v.Below&Visible != 0})
		s.mu.Unlock()
	}
}

// refuseIfFollowed is called once every link has been met.
func (s *aliasSearch) refuseIfFollowed() {
	for _, dest := range s.visited {
		s.sources.CheckNotFollowed(dest)
	}
}

// refuseSharedMounts refuses if the plan changes a directory that a source has
// too, through a mount below the top of either tree.
func (p *planner) refuseSharedMounts(w *work.Worker, plan *Plan) {
	hasMounts := p.sources.HasMounts()
	for parent, node := range plan.All() {
		dir := node.Dir
		isChanged := dir != nil && !dir.IsNew() && node.Involves(Visible)
		mayBeShared := isChanged && (hasMounts || dir.isMount)
		if !mayBeShared {
			continue
		}
		info, err := w.Dest.Stat(parent.Ref, node.Name)
		if err != nil {
			continue // The change will fail too.
		}
		info.Mount = dir.isMount
		alias := p.sources.FindAlias(w, &identity.Dir{FS: p.sources.Dest.FS, Ref: dir.Ref, Info: info, IDs: dir.Volume.IDs})
		if alias != nil {
			p.log.Refuse(oneDirectory(dir.Ref.Label(""), alias.Ref.Label("")))
			return
		}
	}
}

func oneDirectory(inDest, inSource string) *report.Refusal {
	return report.Refuse(report.ErrOverlap, inDest,
		fmt.Sprintf("%q and %q are one directory, so the sync would delete from its source", inDest, inSource), "exclude it")
}
